"""Finds the separate digits in a picture of one line."""

from typing import NamedTuple

import cv2
import numpy as np

from ranvier.errors import BadInput
from ranvier.inputs.digits import frame, handwriting
from ranvier.inputs.ink import Gray

MOST_PIECES = 400
SMALLEST_DIGIT = 0.45  # of a typical digit's height; anything lower is a loose stroke, a dash or a dot


class Mark(NamedTuple):
    frame: Gray
    box: list[int]  # x, y, width, height, in the pixels of the original picture


class _Group(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    pieces: tuple[int, ...]

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def overlap(self, other: "_Group") -> int:
        """In columns; negative for the gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)

    def joined(self, other: "_Group") -> "_Group":
        left, top = min(self.left, other.left), min(self.top, other.top)
        return _Group(
            left, top, max(self.right, other.right), max(self.bottom, other.bottom), self.pieces + other.pieces
        )


def find_marks(gray: Gray, original_size: tuple[int, ...]) -> list[Mark]:
    """From left to right. `original_size` is the width and height that the boxes refer to."""
    ink = handwriting(gray)
    if ink is None or not ink.any():
        return []
    count, piece_at, boxes, _ = cv2.connectedComponentsWithStats(ink)
    if count > MOST_PIECES:
        raise BadInput(f"the picture has {count - 1} separate marks; expected one line of digits")
    pieces = [_Group(x, y, x + w, y + h, (number,)) for number, (x, y, w, h, _) in enumerate(boxes.tolist()) if number]
    x_scale, y_scale = original_size[0] / ink.shape[1], original_size[1] / ink.shape[0]
    marks = []
    for left, top, right, bottom, own in _digits(pieces):
        area = np.s_[top:bottom, left:right]
        framed = frame(ink[area] * np.isin(piece_at[area], own))
        if framed is not None:
            x, y = round(left * x_scale), round(top * y_scale)
            marks.append(Mark(framed, [x, y, round(right * x_scale) - x, round(bottom * y_scale) - y]))
    return marks


def _digits(pieces: list[_Group]) -> list[_Group]:
    """The tallest pieces found the digits; each of the others joins the digit that it belongs to, if any."""
    pieces.sort(key=lambda piece: -piece.height)
    typical = float(np.median([piece.height for piece in pieces if piece.height > 0.5 * pieces[0].height]))
    digits: list[_Group] = []
    for piece in pieces:
        nearest = max(digits, key=piece.overlap, default=None)
        if nearest and _belongs(piece, nearest, typical):
            digits[digits.index(nearest)] = nearest.joined(piece)
        elif piece.height > 0.5 * SMALLEST_DIGIT * typical:
            digits.append(piece)
    return sorted(
        (digit for digit in digits if digit.height > SMALLEST_DIGIT * typical), key=lambda d: d.left + d.right
    )


def _belongs(piece: _Group, digit: _Group, typical: float) -> bool:
    narrower = min(piece.right - piece.left, digit.right - digit.left)
    is_in_reach = digit.joined(piece).height < 1.5 * typical
    if piece.height > 0.75 * typical:  # a digit in its own right, unless it lies mostly over the other
        return is_in_reach and piece.overlap(digit) > 0.6 * narrower
    return is_in_reach and piece.overlap(digit) > -0.06 * typical
