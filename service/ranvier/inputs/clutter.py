"""Removes the ink that is not handwriting: dirt, ruled lines and the boxes of a form."""

import math
import re

import cv2
import numpy as np

from ranvier.inputs.ink import Gray, peak, quantile, window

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


def without_rules(ink: Gray) -> Gray:
    """Erases long straight lines, unless they could be strokes of the digit itself."""
    x, y, width, height = cv2.boundingRect(ink)
    marks = ink[y : y + height, x : x + width]
    spans_across, spans_down = width >= 0.93 * ink.shape[1], height >= 0.93 * ink.shape[0]
    tilt = _tilt_of_rule(marks, may_be_alone=spans_across or width > 1.5 * height)
    if tilt is None and spans_down and (upright := _tilt_of_rule(marks.T, may_be_alone=True)) is not None:
        tilt = -upright
    if tilt is None:
        return ink

    margin = 2 + math.ceil(max(width, height) * abs(tilt) / 2)  # room for the corners to turn in
    padded = cv2.copyMakeBorder(marks, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    turn = cv2.getRotationMatrix2D((margin + width / 2, margin + height / 2), math.degrees(tilt), 1)
    level = cv2.warpAffine(padded, turn, padded.shape[::-1])
    cleaned = _without_box(level)
    cleaned = _without_lines(cleaned, ink.shape[0], spans_across, needs_to_span=False)
    cleaned = _without_lines(cleaned.T, ink.shape[1], spans_down, needs_to_span=True).T
    if np.array_equal(cleaned, level):
        return ink
    turned_back = cv2.warpAffine(cleaned, turn, padded.shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    result = np.zeros_like(ink)
    result[y : y + height, x : x + width] = np.minimum(turned_back[margin:-margin, margin:-margin], marks)
    return without_specks(cv2.threshold(result, 0.2 * peak(result), 0, cv2.THRESH_TOZERO)[1])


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
    if len(rows := _bands(ink, 0.6)) < 2 or len(columns := _bands(ink.T, 0.6)) < 2:
        return ink
    across, down = slice(columns[0].start + 2, columns[-1].stop - 2), slice(rows[0].start + 2, rows[-1].stop - 2)
    width, height = across.stop - across.start, down.stop - down.start
    # A box's sides run straight from corner to corner; those of a 0 or an 8 curve away.
    walls = [band for band in columns if _is_straight(ink.T, band, down)]
    has_four_sides = all(_is_straight(ink, rows[side], across) and columns[side] in walls for side in (0, -1))
    if not has_four_sides or width < 0.55 * height:
        return ink
    if width < 1.5 * height:  # only a row of boxes has inner walls
        walls = [columns[0], columns[-1]]
    rest = _erase(_erase(ink, [rows[0], rows[-1]], mend=False).T, walls, mend=False).T
    return rest if rest[down, across].sum() >= 0.8 * rest.sum() else ink


def _is_straight(ink: Gray, band: slice, extent: slice) -> bool:
    middle = (band.start + band.stop) // 2
    line = ink[max(0, middle - 1) : middle + 1, extent].max(axis=0)
    return line.size > 0 and bool((line > 0.4 * quantile(line, 0.5)).mean() >= 0.95)


def _without_lines(ink: Gray, room: int, spans_the_picture: bool, *, needs_to_span: bool) -> Gray:
    """Erases level lines that stick out from the rest at both ends, as no digit's stroke does by much.

    `room` is the picture's height: where the rest fills it, the picture is a tight crop and any stroke may span it.
    """
    if needs_to_span and not spans_the_picture:
        return ink
    bands = _bands(ink, 0.85)
    if not bands:
        return ink
    rest = without_specks(_erase(ink, bands, mend=True))
    line_start, _, line_length, full_height = cv2.boundingRect(ink)
    start, _, width, height = cv2.boundingRect(rest)
    if not width:
        return ink if needs_to_span else rest  # a lone upright line is a 1; a lone level one is nothing
    overhang = min(start - line_start, line_start + line_length - start - width)
    is_too_long = (spans_the_picture and height < 0.85 * room) or line_length > 1.7 * full_height
    is_writing_left = not needs_to_span or height > 0.3 * width
    return rest if is_too_long and is_writing_left and overhang > 0.02 * line_length else ink


def _erase(ink: Gray, bands: list[slice], *, mend: bool) -> Gray:
    """Clears those rows. `mend` keeps the part where a stroke goes in on one side and out on the other."""
    rest = ink.copy()
    for band in bands:
        rest[band] = 0
    if mend:
        for band in bands:
            slant = window(1, (band.stop - band.start) | 1)
            above = cv2.dilate(rest[max(0, band.start - 2)][None], slant)
            below = cv2.dilate(rest[min(len(rest) - 1, band.stop + 1)][None], slant)
            rest[band] = np.minimum(ink[band], np.minimum(above, below))
    return rest
