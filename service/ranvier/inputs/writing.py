"""Tells writing from paper on a page of any size, and lists its separate marks."""

from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from ranvier.inputs.ink import Gray, contrast_with_paper, painted_over, peak, pen_width, window

SHORTEST_RULE = 30  # widths of a stroke
SMALLEST_MARK = 3  # pixels
POLARITY_SIDE = 320  # a page is reduced to this to tell light ink from dark


class Mark(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    height: int
    middle: int  # row
    area: int


def ink_of_page(gray: Gray) -> Gray:
    """How much ink each pixel holds, with the paper at 0 however it is lit."""
    operation = cv2.MORPH_CLOSE if _has_dark_ink(gray) else cv2.MORPH_OPEN
    reach = min(max(4, len(gray) // 7), 40)
    ink = contrast_with_paper(painted_over(gray, operation, reach), gray, operation)
    return cv2.subtract(ink, _level(ink, 0.5))  # type: ignore[call-overload,no-any-return]


def marks_in(ink: Gray) -> list[Mark]:
    """Without long straight lines, which would tie the rows of a page together."""
    strongest, grain = peak(ink), _level(ink, 0.75)
    strokes = cv2.threshold(ink, min(max(0.16 * strongest, 5 * grain), 0.42 * strongest), 1, cv2.THRESH_BINARY)[1]
    pen = pen_width(strokes)
    length = max(40, round(SHORTEST_RULE * pen))
    marks = _marks(rest := _without_rules(strokes, length, pen))
    if rest is not strokes and marks and (longer := round(2.2 * typical_height(marks))) > length:
        marks = _marks(_without_rules(strokes, longer, pen))  # a fine pen's 1 is no rule
    return marks or _marks(strokes)


def typical_height(marks: list[Mark]) -> int:
    """The median by ink, so that specks count for little."""
    ordered = sorted([(mark.height, mark.area) for mark in marks])
    half = sum([area for _, area in ordered]) / 2
    return next(
        height for (height, _), so_far in zip(ordered, accumulate(a for _, a in ordered), strict=True) if so_far >= half
    )


def _has_dark_ink(gray: Gray) -> bool:
    darkest, lightest, _, _ = cv2.minMaxLoc(gray)
    if _level(gray, 0.5) > (darkest + lightest) / 2:
        return True
    # Mostly dark: a blackboard, or a sheet on a dark table. Ink is what differs from most of its surroundings.
    scale = min(1, POLARITY_SIDE / min(gray.shape))
    small = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    around = cv2.medianBlur(small, 21)
    return cv2.norm(cv2.subtract(around, small)) > cv2.norm(cv2.subtract(small, around))


def _level(image: Gray, share: float) -> int:
    """The level that this share of the pixels do not exceed."""
    counts = cv2.calcHist([image], [0], None, [256], [0, 256]).cumsum(dtype=np.float64)
    return int(counts.searchsorted(share * image.size))


def _without_rules(strokes: Gray, length: int, pen: float) -> Gray:
    rest, give = strokes, 2 * round(pen / 2) + 1  # a rule may be a little tilted
    for along, across in (((1, length | 1), (give, 1)), ((length | 1, 1), (1, give))):
        if along[0] <= strokes.shape[0] and along[1] <= strokes.shape[1]:
            cores = cv2.erode(cv2.dilate(strokes, window(*across)), window(*along), borderValue=(0,))
            if cv2.countNonZero(cores):
                rest = cv2.subtract(rest, cv2.dilate(cores, window(along[0] + 2, along[1] + 2)))
    return rest


def _marks(strokes: Gray) -> list[Mark]:
    boxes = cv2.connectedComponentsWithStats(strokes)[2][1:]
    return [
        Mark(x, y, x + w, y + h, h, y + h // 2, a) for x, y, w, h, a in boxes[boxes[:, 4] >= SMALLEST_MARK].tolist()
    ]
