"""Removes the ink that is not handwriting: dirt, ruled lines and the boxes of a form."""

import math
import re
from itertools import combinations, product

import cv2
import numpy as np

from ranvier.inputs.ink import LEAST_CONTRAST, Gray, peak, quantile, window

FAINTEST_INK = 0.2  # as a share of the strongest
FAINTEST_BESIDE_RULE = 0.12
MOST_BANDS = 12
SPECK_SHARE = 0.12  # a mark whose outline is this much shorter than the longest is dirt
STEEPEST_RULE = math.radians(7)
THICKEST_RULE = 0.14  # as a share of its length

_RUN = re.compile(b"\x01+")  # of True, in the bytes of an array of bools


def without_specks(ink: Gray) -> Gray:
    x, y, width, height = cv2.boundingRect(ink)
    if not width or cv2.connectedComponents(ink[y : y + height, x : x + width])[0] <= 2:  # the paper and one mark
        return ink
    reach = max(3, min(ink.shape) // 32)  # joins the pieces of a broken stroke
    outlines, _ = cv2.findContours(cv2.dilate(ink, window(reach, reach)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(outlines) <= 1:
        return ink
    lengths = [cv2.arcLength(outline, closed=True) for outline in outlines]
    shortest = SPECK_SHARE * max(lengths) + 2 * reach
    specks = [
        outline for outline, length in zip(outlines, lengths, strict=True) if length < min(shortest, max(lengths))
    ]
    return cv2.drawContours(ink.copy(), specks, -1, (0,), cv2.FILLED) if specks else ink


def strong_part(ink: Gray) -> Gray:
    return cv2.threshold(ink, FAINTEST_INK * peak(ink), 0, cv2.THRESH_TOZERO)[1]


def strokes_of(ink: Gray) -> Gray:
    return without_specks(strong_part(ink))


def without_rules(ink: Gray) -> Gray:
    """The strokes, less boxes and long straight lines. Ink that was too faint beside those then counts."""
    strokes = strokes_of(ink)
    x, y, width, height = cv2.boundingRect(strokes)
    marks = strokes[y : y + height, x : x + width]
    spans_across, spans_down = width >= 0.93 * ink.shape[1], height >= 0.93 * ink.shape[0]
    tilt = _tilt_of_rule(marks, may_be_alone=spans_across or width > 1.5 * height)
    if tilt is None and spans_down and (upright := _tilt_of_rule(marks.T, may_be_alone=True)) is not None:
        tilt = -upright
    if tilt is None:
        return strokes

    margin = 2 + math.ceil(max(ink.shape) * abs(tilt) / 2)  # room for the corners to turn in
    size = ink.shape[1] + 2 * margin, len(ink) + 2 * margin
    turn = cv2.getRotationMatrix2D((ink.shape[1] / 2, len(ink) / 2), math.degrees(tilt), 1)
    turn[:, 2] += margin
    cleaned = _without_box(level := cv2.warpAffine(ink, turn, size))
    cleaned = _without_lines(cleaned, ink.shape, needs_to_span=False)
    cleaned = _without_lines(cleaned.T, ink.shape[::-1], needs_to_span=True).T
    if np.array_equal(cleaned, level):
        return strokes
    rest = np.minimum(
        cv2.warpAffine(cleaned, turn, ink.shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR), ink
    )
    return strokes_of(rest) if peak(rest) >= max(LEAST_CONTRAST, FAINTEST_BESIDE_RULE * peak(ink)) else 0 * rest


def _tilt_of_rule(marks: Gray, *, may_be_alone: bool) -> float | None:
    """In radians, of a nearly level line across most of the marks. One in a box has a partner far below it."""
    height, width = marks.shape
    if width < 24 or (height > 24 and cv2.countNonZero(marks) > 0.7 * marks.size):
        return None
    if not (may_be_alone or (_has_walls(marks) and _has_walls(marks.T))):
        return None
    step, votes, level = max(1.5 / width, 0.004), int((0.5 if may_be_alone else 0.7) * width), math.pi / 2
    found = cv2.HoughLines(marks, 1, step, votes, min_theta=level - STEEPEST_RULE, max_theta=level + STEEPEST_RULE)
    if found is None or not found.size:
        return None
    rows, angles = found.reshape(-1, 2).T
    if not may_be_alone and rows.max() - rows.min() < 0.5 * height:
        return None
    # A thick line gets full votes at several angles, so follow its middle instead.
    y, x = np.nonzero(marks)
    is_near = np.abs(x * math.cos(angles[0]) + y * math.sin(angles[0]) - rows[0]) < 4 + 0.01 * width
    x, y, weights = x[is_near], y[is_near], marks[y[is_near], x[is_near]]
    x = x - (weights * x).sum() / weights.sum()
    return math.atan((weights * x * y).sum() / (weights * x * x).sum())


def _has_walls(marks: Gray) -> bool:
    """Whether ink runs down both sides, as a box's must. Few digits pass, which spares them the search for lines."""
    height, width = marks.shape
    middle, depth = marks[height // 4 : height - height // 4], (width + 2) // 3
    for side in middle[:, :depth], middle[:, -depth:]:
        if np.count_nonzero(cv2.reduce(side, 1, cv2.REDUCE_MAX)) < 0.9 * len(middle):
            return False
    return True


def _bands(ink: Gray, coverage: float) -> list[slice]:
    """The thin runs of rows in which ink covers that share of the marks' width."""
    width = cv2.boundingRect(ink)[2]
    widened = cv2.dilate(ink, window(3, 1))
    widened = cv2.morphologyEx(widened, cv2.MORPH_CLOSE, window(1, (width // 12) | 1))  # faint lines have gaps
    is_line = (widened > 0).sum(axis=1) >= max(1, coverage * width)
    runs = (run.span() for run in _RUN.finditer(is_line.tobytes()))
    return [slice(start, stop) for start, stop in runs if stop - start <= 6 + THICKEST_RULE * width]


def _without_box(ink: Gray) -> Gray:
    """A box's sides run straight from corner to corner; those of a 0 or an 8 curve away."""
    strokes = strokes_of(ink)
    rows, columns = _bands(strokes, 0.6)[:MOST_BANDS], _bands(strokes.T, 0.6)[:MOST_BANDS]
    for (top, bottom), (left, right) in product(_widest_first(rows), _widest_first(columns)):
        across, down = slice(left.start + 2, right.stop - 2), slice(top.start + 2, bottom.stop - 2)
        width, height = across.stop - across.start, down.stop - down.start
        walls = [band for band in columns if _is_straight(strokes.T, band, down)]
        is_closed = (
            left in walls and right in walls and all(_is_straight(strokes, row, across) for row in (top, bottom))
        )
        if is_closed and 0.55 * height <= width and height > 0.5 * cv2.boundingRect(strokes)[3]:
            walls = [left, right] if width < 1.5 * height else walls  # only a row of boxes has inner walls
            rest = _erase(_erase(ink, [top, bottom], across).T, walls, down).T
            return rest if rest[down, across].sum() >= 0.4 * rest.sum() else ink
    return ink


def _widest_first(bands: list[slice]) -> list[tuple[slice, slice]]:
    return sorted(combinations(bands, 2), key=lambda pair: pair[0].start - pair[1].start)


def _is_straight(ink: Gray, band: slice, extent: slice) -> bool:
    middle = (band.start + band.stop) // 2
    line = ink[max(0, middle - 1) : middle + 1, extent].max(axis=0)
    return line.size > 0 and bool((line > 0.4 * quantile(line, 0.5)).mean() >= 0.95)


def _without_lines(ink: Gray, picture: tuple[int, ...], *, needs_to_span: bool) -> Gray:
    """Erases level lines that stick out from the rest at both ends. A digit's own stroke turns into the rest at one."""
    strokes = strokes_of(ink)
    line_start, _, line_length, full_height = cv2.boundingRect(strokes)
    spans = line_length >= picture[1] - 2
    if (needs_to_span and not spans) or not (bands := _bands(strokes, 0.85)):
        return ink
    rest = _erase(ink, bands, slice(line_start, line_start + line_length))
    start, _, width, height = cv2.boundingRect(strokes_of(rest))
    if peak(rest) < FAINTEST_BESIDE_RULE * peak(ink):
        return ink if needs_to_span else rest  # a lone upright line is a 1; a lone level one is nothing
    overhang = min(start - line_start, line_start + line_length - start - width) / line_length
    # Where the rest fills the picture's height, the picture is a tight crop and any stroke may span it.
    is_too_long = (spans and height < 0.85 * picture[0]) or line_length > 1.7 * full_height
    is_writing_left = not needs_to_span or height > 0.3 * width
    return rest if is_too_long and is_writing_left and overhang > (0.05 if spans else 0.15) else ink


def _erase(ink: Gray, bands: list[slice], extent: slice) -> Gray:
    """Takes a line's own darkness from its rows. A stroke keeps what it has beyond that, and all where it crosses."""
    rest = ink.copy()
    for band in bands:
        line = np.sort(ink[band, extent], axis=1)[:, (extent.stop - extent.start) // 3, None]
        own: Gray = cv2.dilate(line, window(3, 1))
        is_darker: Gray = ink[band] > 1.25 * own + 0.2 * line.max()
        rest[band] = np.where(is_darker, ink[band], 0)
    for band in bands:
        slant = window(1, (band.stop - band.start) | 1)
        above = cv2.dilate(rest[max(0, band.start - 1)][None], slant)
        below = cv2.dilate(rest[min(len(rest) - 1, band.stop)][None], slant)
        on_both_sides: Gray = np.minimum(above, below)
        crossing: Gray = np.minimum(ink[band], on_both_sides)
        rest[band] = np.maximum(rest[band], crossing)
    return rest
