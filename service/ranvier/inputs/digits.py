"""Turns a picture of a digit into the form that MNIST has.

MNIST's digits are light on black, scaled to fit 20x20 pixels, and placed in a 28x28 frame with their
centre of mass in the middle. A network trained on them reads nothing else.
"""

import math

import cv2
import numpy as np

from ranvier.inputs.clutter import strong_part, without_rules
from ranvier.inputs.ink import LEAST_CONTRAST, THUMBNAIL_SIDE, Gray, edge_of, find_ink, peak, pen_width

FRAME = 28
DIGIT = 20
WORKING_SIDE = 512  # a picture is reduced to about this square's area: more cannot survive in 20 pixels
STROKE_SHARE = 0.1  # the width of MNIST's strokes, as a share of the digit's longer side


def normalise(gray: Gray) -> Gray | None:
    """The 28x28 image for a network, or None when the picture holds no ink."""
    ink = handwriting(gray)
    return None if ink is None else frame(ink)


def handwriting(gray: Gray) -> Gray | None:
    """The pen's ink alone, at no more than the working size."""
    if max(gray.shape) <= THUMBNAIL_SIDE:
        if not edge_of(gray).any():
            return (
                gray if peak(gray) >= LEAST_CONTRAST else None
            )  # as clean as MNIST, whose faint pixels are strokes too
        return None if (ink := find_ink(gray)) is None else strong_part(ink)
    if (scale := working_scale(*gray.shape)) < 1:
        gray = _resize(gray, scale)
    ink = find_ink(
        cv2.GaussianBlur(gray, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    )  # blurred against grain and dithering
    return None if ink is None else without_rules(ink)


def working_scale(height: int, width: int, side: int = WORKING_SIDE) -> float:
    return min(side / math.sqrt(height * width), 4 * side / max(height, width))


def frame(ink: Gray) -> Gray | None:
    x, y, width, height = cv2.boundingRect(ink)
    if not width:
        return None
    digit = ink[y : y + height, x : x + width]
    if max(digit.shape) > DIGIT:
        digit = _thicken(digit)
    if max(digit.shape) != DIGIT:
        digit = _resize(digit, DIGIT / max(digit.shape))
    return _centre(digit)


def is_in_mnist_form(gray: Gray) -> bool:
    """Whether the image is already 28x28 and light on dark."""
    return gray.shape == (FRAME, FRAME) and cv2.mean(edge_of(gray))[0] < 64


def _thicken(digit: Gray) -> Gray:
    """Widens pen strokes, which would otherwise fade to nothing in 20 pixels."""
    strokes = cv2.threshold(digit, 0.4 * peak(digit), 1, cv2.THRESH_BINARY)[1]
    margin = round((STROKE_SHARE * max(digit.shape) - pen_width(strokes)) / 2)
    if margin < 1:
        return digit
    padded = cv2.copyMakeBorder(digit, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    return cv2.dilate(padded, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * margin + 1,) * 2))


def _resize(image: Gray, scale: float) -> Gray:
    height, width = image.shape
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _centre(digit: Gray) -> Gray | None:
    """Frames the digit at full contrast, moved by whole pixels as MNIST's were."""
    strongest = peak(digit)
    if strongest == 0:
        return None
    if strongest < 250:
        digit = cv2.convertScaleAbs(digit, alpha=255 / strongest)
    moments = cv2.moments(digit)
    height, width = digit.shape
    left = min(max(round(FRAME / 2 - moments["m10"] / moments["m00"]), 0), FRAME - width)
    top = min(max(round(FRAME / 2 - moments["m01"] / moments["m00"]), 0), FRAME - height)
    framed = np.zeros((FRAME, FRAME), np.uint8)
    framed[top : top + height, left : left + width] = digit
    return framed
