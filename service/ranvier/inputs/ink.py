"""Separates ink from paper, whichever is the lighter and however the paper is lit."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

type Gray = NDArray[Any]  # (height, width) of uint8; OpenCV's stubs lose the element type

LEAST_CONTRAST = 12  # grey levels between ink and paper, below which the picture is blank
THUMBNAIL_SIDE = 32  # up to here, one pixel is part of a stroke rather than noise
NARROW = 0.4  # a picture this narrow for its height is a 1 with no margin
CROSSED_EDGE = 0.05  # the share of a picture's edge that strokes may run off

cv2.setNumThreads(1)  # the server shares out the cores itself


def find_ink(gray: Gray) -> Gray | None:
    """How much ink each pixel holds, with the paper at 0. None for a blank."""
    darkest, lightest, _, _ = cv2.minMaxLoc(gray)
    contrast = lightest - darkest
    if contrast < LEAST_CONTRAST:
        return None
    middle = darkest + contrast / 2
    edge = edge_of(gray)
    edge_darkest, edge_lightest, _, _ = cv2.minMaxLoc(edge)
    darkest_paper = lightest - 0.12 * contrast
    paper = edge_darkest if edge_darkest >= darkest_paper else _paper_between_strokes(gray, edge)
    if paper >= darkest_paper:
        ink: Gray = int(paper) - cv2.threshold(gray, paper, 0, cv2.THRESH_TRUNC)[1]
    elif edge_lightest - edge_darkest < 0.25 * contrast and (sheet := _sheet(gray, (edge_lightest + lightest) / 2)):
        return _ink_within(gray, sheet)
    elif edge_lightest <= darkest + 0.12 * contrast:
        ink = _minus(gray, edge_lightest)
    elif gray.shape[1] < NARROW * gray.shape[0] or _is_cropped_tight(gray, middle, 0.08 * contrast):
        ink = _ink_without_margin(gray, middle)
    else:
        ink = _ink_on_uneven_paper(gray)
    return ink if peak(ink) >= LEAST_CONTRAST else None


def peak(image: Gray) -> float:
    return cv2.norm(image, cv2.NORM_INF)


def pen_width(strokes: Gray) -> float:
    """Eroding takes one pixel off each stroke's width."""
    area = cv2.countNonZero(strokes)
    return area / max(1, area - cv2.countNonZero(cv2.erode(strokes, window(2, 2), borderValue=(0,))))


def quantile(levels: Gray, share: float) -> int:
    """NumPy's own interpolates, and takes twenty times as long on a small picture."""
    place = int(share * levels.size)
    return int(np.partition(levels, place, axis=None)[place])


def edge_of(image: Gray) -> Gray:
    return image.take(_edge_places(*image.shape))


@lru_cache(maxsize=64)
def _edge_places(height: int, width: int) -> NDArray[np.intp]:
    top, left = np.arange(width), np.arange(height) * width
    return np.concatenate((top, top + left[-1], left, left + top[-1]))


@lru_cache(maxsize=256)
def window(height: int, width: int) -> Gray:
    return np.ones((height, width), np.uint8)


def _minus(image: Gray, level: float) -> Gray:
    floor = np.uint8(min(level, 255))
    return np.maximum(image, floor) - floor if floor else image


def _paper_between_strokes(gray: Gray, edge: Gray) -> int:
    """The darkest of the edge, apart from where a stroke crosses it. A shadow, unlike a stroke, covers a corner."""
    corners = gray.item(0, 0), gray.item(0, -1), gray.item(-1, 0), gray.item(-1, -1)
    return int(min(quantile(edge, CROSSED_EDGE), *corners))


def _sheet(gray: Gray, middle: float) -> tuple[slice, slice] | None:
    """Where the light part of a dark picture is a solid rectangle, it is paper: on a table, or in a frame."""
    light = cv2.threshold(gray, middle, 1, cv2.THRESH_BINARY)[1]
    outlines, _ = cv2.findContours(light, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines or max(gray.shape) <= THUMBNAIL_SIDE:
        return None
    hull = cv2.convexHull(np.concatenate(outlines))
    shorter, longer = sorted(cv2.minAreaRect(hull)[1])
    area = shorter * longer
    if (
        shorter < max(16, NARROW * longer)
        or cv2.contourArea(hull) < 0.93 * area
        or cv2.countNonZero(light) < 0.4 * area
    ):
        return None
    x, y, width, height = cv2.boundingRect(hull)
    rim = 1 + round(0.02 * shorter)
    return slice(y + rim, y + height - rim), slice(x + rim, x + width - rim)


def _ink_within(gray: Gray, sheet: tuple[slice, slice]) -> Gray | None:
    inside = find_ink(gray[sheet])
    if inside is None:
        return None
    ink = np.zeros_like(gray)
    ink[sheet] = inside
    return ink


def _is_cropped_tight(gray: Gray, middle: float, doubt: float) -> bool:
    """Whether ink comes up to all four sides. The edge of a shadow crosses only two."""
    rows, columns = (1 + round(0.04 * side) for side in gray.shape)
    sides = gray[:rows], gray[-rows:], gray[:, :columns], gray[:, -columns:]
    return all(low < middle - doubt and high > middle + doubt for low, high, _, _ in map(cv2.minMaxLoc, sides))


def _ink_without_margin(gray: Gray, middle: float) -> Gray:
    is_dark = gray < middle
    dark_share, dark_corners = is_dark.mean(), is_dark[[0, 0, -1, -1], [0, -1, 0, -1]].sum()
    if gray.shape[1] < NARROW * gray.shape[0]:  # the stroke may fill most of the picture, but less of its sides
        ink_is_dark = gray.mean() < gray[:, [0, -1]].mean()
    elif dark_corners == 2 or abs(dark_share - 0.5) > 0.2:
        ink_is_dark = dark_share < 0.5
    else:
        ink_is_dark = dark_corners < 2
    ink = cv2.bitwise_not(gray) if ink_is_dark else gray
    return _minus(ink, quantile(ink[is_dark != ink_is_dark], 0.3))


def _ink_on_uneven_paper(gray: Gray) -> Gray:
    """For shade and grain: compares each pixel with the paper near it."""
    reach = max(1, min(gray.shape) // 5)
    # Painting over the ink leaves plain paper; painting over the paper leaves a blot with an outline.
    paper, operation = min(
        ((painted_over(gray, operation, reach), operation) for operation in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN)),
        key=lambda candidate: _roughness(candidate[0]),
    )
    ink = contrast_with_paper(paper, gray, operation)
    # A smaller window follows the light more closely, but only thin strokes survive it.
    thin_ink = contrast_with_paper(painted_over(gray, operation, max(1, reach // 5)), gray, operation)
    strongest = ink > 0.5 * peak(ink)
    if (thin_ink[strongest] > 0.75 * ink[strongest]).sum() > 0.9 * strongest.sum():
        ink = thin_ink
    # A stroke along the edge passes for a shadow, unless blank paper is put beside it. A shadow is not joined on.
    pen = round(pen_width(strongest.view(np.uint8)))
    on_edge = contrast_with_paper(painted_over(gray, operation, pen + 1, cv2.BORDER_CONSTANT), gray, operation)
    piece_at = cv2.connectedComponents((on_edge > 0.4 * peak(ink)).view(np.uint8))[1]
    ink = np.maximum(ink, on_edge * (np.isin(piece_at, piece_at[strongest]) & (piece_at > 0)))
    return _minus(ink, 1.7 * quantile(ink[::3, ::3], 0.5))  # the paper's grain


def painted_over(gray: Gray, operation: int, reach: int, border: int = cv2.BORDER_REPLICATE) -> Gray:
    """Without its narrow dark marks (closing) or its narrow light ones (opening). A constant border is blank paper."""
    # Continued past the edge, a shadow in a corner is not mistaken for a narrow mark.
    paper = peak(gray) if operation == cv2.MORPH_CLOSE else cv2.minMaxLoc(gray)[0]
    padded = cv2.copyMakeBorder(gray, reach, reach, reach, reach, border, value=(paper,))
    return cv2.morphologyEx(padded, operation, window(2 * reach + 1, 2 * reach + 1))[reach:-reach, reach:-reach]


def _roughness(image: Gray) -> float:
    return cv2.norm(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, window(2, 2)), cv2.NORM_L1)


def contrast_with_paper(paper: Gray, gray: Gray, operation: int) -> Gray:
    if operation == cv2.MORPH_OPEN:
        return cv2.subtract(gray, paper)
    # A shadow dims paper and ink by the same factor, so their ratio stays; in the near-black it is all noise.
    light = peak(paper)
    return cv2.divide(cv2.subtract(paper, gray), np.maximum(paper, np.uint8(0.35 * light + 1)), scale=light)
