"""Finds the lines of writing on a page, and cuts each out as the strip that the reader takes.

Nothing is erased from a strip: rules, boxes and patterns stay in it, and the network has learned to look past them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ranvier.errors import TooLarge
from ranvier.inputs.ink import LEAST_CONTRAST, Gray, peak, window
from ranvier.inputs.writing import Mark, ink_of_page, marks_in, typical_height

HEIGHT, WRITING_HEIGHT = 32, 24  # of a strip, and of the writing in it
PAGE_SIDE = 2048  # a page is reduced to no less than about this square's area
LONGEST_STRIP = 8192  # pixels, which is about 500 digits
MOST_MARKS = 20_000
SMALLEST_WRITING = 6  # pixels
WIDEST_GAP = 2.5  # heights of the writing, past which two fields in one row are two lines
SMALL_MARK = 0.6  # heights of the writing: such as a comma, or the loose bar of a 5
SIDE_MARGIN = 0.3  # heights of the writing
FAINTEST_LINE = 0.3  # of the page's strongest ink; anything fainter is not brought up to full contrast


class Line(NamedTuple):
    strip: Gray  # light on black
    left: float  # of the strip's corner on the page
    top: float
    slope: float
    scale: float  # the strip's pixels for each of the page's

    @property
    def area(self) -> float:
        """On the page."""
        return float(self.strip.size / self.scale**2)

    def on_page(self, x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of a part of the strip."""
        left, right = x / self.scale, (x + width) / self.scale
        rise, fall = sorted((self.slope * left, self.slope * right))
        top, bottom = self.top + y / self.scale + rise, self.top + (y + height) / self.scale + fall
        return self.left + left, top, self.left + right, bottom


class _Group:
    """Marks that belong to one line."""

    def __init__(self, marks: list[Mark]) -> None:
        self.marks, self.height = marks, typical_height(marks)
        self.area = sum([mark.area for mark in marks])
        self.left, self.right = min([mark.left for mark in marks]), max([mark.right for mark in marks])
        self.top, self.bottom = min([mark.top for mark in marks]), max([mark.bottom for mark in marks])
        # Without dots and dashes, and without what runs on into another row.
        self.letters = [mark for mark in marks if 0.5 * self.height <= mark.height <= 2.2 * self.height]

    def takes(self, other: _Group | Mark, widest_gap: float) -> bool:
        """Adds it if it is level with the nearest of these marks, or is a small mark just above or below."""
        gap, slack = max(other.left - self.right, self.left - other.right), 0.3 * self.height
        if gap > widest_gap * self.height or other.top > self.bottom + slack or other.bottom < self.top - slack:
            return False
        nearest = min(self.letters, key=lambda mark: abs(mark.left + mark.right - other.left - other.right))
        overlap = min(other.bottom, nearest.bottom + slack) - max(other.top, nearest.top - slack)
        is_small = other.height < SMALL_MARK * self.height and other.right - other.left < 2 * self.height
        if overlap < (0.2 if is_small else 0.6) * min(other.height, self.height + 2 * slack):
            return False
        self.marks += other.marks if isinstance(other, _Group) else [other]
        self.letters += other.letters if isinstance(other, _Group) and 0.5 < other.height / self.height < 2.2 else ()
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        return True


def find_lines(gray: Gray) -> list[Line]:
    """In reading order."""
    ink = ink_of_page(gray)
    if (strongest := peak(ink)) < LEAST_CONTRAST or not (marks := marks_in(ink)):
        return []
    if len(marks) > MOST_MARKS:
        raise TooLarge(f"a page has {len(marks):,} separate marks; the limit is {MOST_MARKS:,}")
    smallest = max(SMALLEST_WRITING, 0.2 * typical_height(marks))
    groups: list[_Group] = []
    for chain in sorted(_chains([m for m in marks if m.height >= smallest], ink.shape), key=lambda each: -each.area):
        if not any(group.takes(chain, WIDEST_GAP) for group in groups):
            groups.append(chain)
    for mark in marks:
        if mark.height < smallest:
            any(group.takes(mark, WIDEST_GAP / 2) for group in groups)
    return [_cut(ink, group, FAINTEST_LINE * strongest) for group in _in_reading_order(groups)]


def stacked(strips: Sequence[Gray], width: int) -> NDArray[np.float32]:
    """As the network takes them: in 0..1, and padded to that width."""
    batch = np.zeros((len(strips), HEIGHT, width), np.float32)
    for place, strip in zip(batch, strips, strict=True):
        np.multiply(strip, np.float32(1 / 255), out=place[:, : strip.shape[1]])
    return batch


def _chains(marks: list[Mark], shape: tuple[int, ...]) -> list[_Group]:
    """Each mark's waist is drawn out sideways, and those that meet are a chain. It follows a line that climbs."""
    waists = np.zeros(shape, np.uint8)
    for mark in marks:
        reach, half, middle = int(WIDEST_GAP / 2 * mark.height), int(0.15 * mark.height), mark.middle
        waists[middle - half : middle + half + 1, max(0, mark.left - reach) : mark.right + reach] = 1
    chain_at, chains = cv2.connectedComponents(waists)[1], dict[int, list[Mark]]()
    for mark in marks:
        chains.setdefault(int(chain_at.item(mark.middle, mark.left)), []).append(mark)
    return list(map(_Group, chains.values()))


def _in_reading_order(groups: list[_Group]) -> list[_Group]:
    rows: list[list[_Group]] = []
    for group in sorted(groups, key=lambda each: each.top + each.bottom):
        if rows and min(group.bottom, rows[-1][0].bottom) - max(group.top, rows[-1][0].top) > 0.5 * min(
            group.height, rows[-1][0].height
        ):
            rows[-1].append(group)
        else:
            rows.append([group])
    return [group for row in rows for group in sorted(row, key=lambda each: each.left)]


def _slope(letters: list[Mark], height: float) -> float:
    """By least squares, where the line is long enough to tell a slope from digits of unequal size."""
    xs, ys = [(mark.left + mark.right) / 2 for mark in letters], [mark.middle for mark in letters]
    if len(xs) < 4 or max(xs) - min(xs) < 3 * height:
        return 0
    mean = sum(xs) / len(xs)
    return sum([(x - mean) * y for x, y in zip(xs, ys, strict=True)]) / sum([(x - mean) ** 2 for x in xs])


def _band(group: _Group, slope: float, left: float) -> tuple[float, float]:
    """The top and bottom of the writing at `left`. A loose stroke may raise the top a little."""

    def fall(mark: Mark) -> float:
        return slope * ((mark.left + mark.right) / 2 - left)

    top, bottom = min([m.top - fall(m) for m in group.letters]), max([m.bottom - fall(m) for m in group.letters])
    highest = min([m.top - fall(m) for m in group.marks if m.right - m.left > 0.4 * group.height], default=top)
    return top - min(max(0, top - highest - 0.1 * group.height), 0.3 * group.height), bottom


def _cut(ink: Gray, group: _Group, faintest: float) -> Line:
    slope, left = _slope(group.letters, group.height), group.left - SIDE_MARGIN * group.height
    top, bottom = _band(group, slope, left)
    scale = WRITING_HEIGHT / (bottom - top)
    top -= (HEIGHT - WRITING_HEIGHT) / 2 / scale
    length = group.right + SIDE_MARGIN * group.height - left
    if (width := math.ceil(length * scale)) > LONGEST_STRIP:
        raise TooLarge(f"a line is over {LONGEST_STRIP // WRITING_HEIGHT} times as long as it is high")

    x, y = max(0, int(left)), max(0, int(top + min(0, slope * length)))
    part = ink[y : math.ceil(top + max(0, slope * length) + HEIGHT / scale) + 1, x : math.ceil(left + length) + 1]
    if scale < 0.5:  # or a hairline would fade away, or fall between the samples
        part = cv2.dilate(part, window(*[round(0.5 / scale)] * 2))
    if scale < 0.8:
        part = cv2.blur(part, [max(2, round(1 / scale))] * 2)
    step = 1 / scale
    to_page = np.array([[step, 0, left - x + (step - 1) / 2], [slope * step, step, top - y + (step - 1) / 2]])
    strip = cv2.warpAffine(part, to_page, (width, HEIGHT), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return Line(cv2.convertScaleAbs(strip, alpha=255 / max(peak(strip), faintest)), left, top, slope, scale)
