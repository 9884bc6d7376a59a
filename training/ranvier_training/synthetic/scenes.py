"""Puts clean ink (light on black, with a margin) into the kinds of picture that people really send."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ranvier.inputs.ink import Gray, peak


def enlarged(image: Gray) -> Gray:
    """An MNIST image as ink of about 100 pixels."""
    return cv2.resize(image, None, fx=3.5, fy=3.5, interpolation=cv2.INTER_CUBIC)


def ink_of(scan: Gray) -> Gray:
    ink = cv2.GaussianBlur(255 - scan, (3, 3), 0)
    return cv2.convertScaleAbs(cv2.threshold(ink, 0.1 * peak(ink), 0, cv2.THRESH_TOZERO)[1], alpha=255 / peak(ink))


def clean(ink: Gray, random: Generator) -> Gray:
    return 255 - ink


def hairline(ink: Gray, random: Generator) -> Gray:
    """The ridge of each stroke, one or two pixels wide in a picture of 300."""
    strokes = (cv2.GaussianBlur(cv2.resize(ink, None, fx=3, fy=3), (0, 0), 2.5) > 70).astype(np.uint8)
    depth = cv2.GaussianBlur(cv2.distanceTransform(strokes, cv2.DIST_L2, 5), (0, 0), 1.2)
    ridge = (cv2.Laplacian(depth, cv2.CV_32F) < -0.3) & (strokes > 0)
    return np.where(ridge, 0, 255).astype(np.uint8)


def thick(ink: Gray, random: Generator) -> Gray:
    """Strokes of about a fifth of the digit's height."""
    strokes = (ink > 100).astype(np.uint8)
    width = 2 * float(np.quantile(cv2.distanceTransform(strokes, cv2.DIST_L2, 3)[strokes > 0], 0.9))
    extra = max(1, round(random.uniform(0.16, 0.22) * max(cropped(ink).shape) - width)) | 1
    return 255 - cv2.dilate(np.pad(ink, extra), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (extra, extra)))


def no_margin(ink: Gray, random: Generator) -> Gray:
    return 255 - cropped(ink)


def off_centre(ink: Gray, random: Generator) -> Gray:
    top, left = random.integers(5, 500, 2)
    return _photographed(np.pad(ink, ((top, 505 - top), (left, 700 - left))), 1, random)


def dim(ink: Gray, random: Generator) -> Gray:
    return _photographed(ink, random.uniform(0.25, 0.5), random)


def shaded(ink: Gray, random: Generator) -> Gray:
    return _photographed(ink, 1 - random.uniform(0.3, 0.65) * _ramp(ink, random), random)


def hard_shadow(ink: Gray, random: Generator) -> Gray:
    in_shadow = _ramp(ink, random) > random.uniform(0.25, 0.75)
    return _photographed(ink, np.where(in_shadow, random.uniform(0.35, 0.65), 1), random)


def at_the_edge(ink: Gray, random: Generator) -> Gray:
    """Cut off along the digit itself, on one to three sides."""
    margins = random.integers(8, 35, 4) * (random.permutation(4) >= random.choice([1, 1, 2, 3]))
    picture = np.pad(cropped(ink), margins.reshape(2, 2))
    return 255 - picture if random.random() < 0.5 else _photographed(picture, 1, random)


def wide(ink: Gray, random: Generator) -> Gray:
    """As on a pad that is twice as wide as it is high. A narrow 1 is not stretched as far."""
    digit = cropped(ink)
    height = int(random.integers(55, 80))
    width = min(int(random.integers(120, 174)), round(3 * height * digit.shape[1] / len(digit)))
    top, left = random.integers(3, 88 - height), random.integers(3, 178 - width)
    return 255 - np.pad(cv2.resize(digit, (width, height)), ((top, 90 - height - top), (left, 180 - width - left)))


def boxed(ink: Gray, random: Generator, strength: float = 1) -> Gray:
    digit = cv2.convertScaleAbs(cropped(ink), alpha=strength)
    side = round(max(digit.shape) * random.uniform(1.1, 1.7))
    rows, columns = side - digit.shape[0], max(6, round(side * random.uniform(0.75, 1.1)) - digit.shape[1])
    top, left = (round(room * random.uniform(0.2, 0.8)) for room in (rows, columns))
    inside = np.pad(digit, ((top, rows - top), (left, columns - left)))
    box = np.pad(inside, int(random.integers(1, 4)), constant_values=random.integers(140, 256))
    if random.random() < 0.2:  # cut out along the box itself
        return _photographed(box, 1, random)
    return _photographed(_tilted(np.pad(box, int(random.integers(5, 20))), random), 1, random)


def light_in_a_box(ink: Gray, random: Generator) -> Gray:
    return boxed(ink, random, random.uniform(0.25, 0.5))


def out_of_its_box(ink: Gray, random: Generator) -> Gray:
    page = np.pad(cropped(ink), 60)
    size = np.subtract(page.shape[::-1], 120)
    room = (size.max() * random.uniform((0.8, 1), (1.2, 1.3))).clip(max=size + 70)
    corner = 60 + (size - room) / 2
    axis, way = random.choice([0, 1, 1]), random.choice([-1, 1])
    corner[axis] += way * (max(0, room[axis] - size[axis]) / 2 + size[axis] * random.uniform(0.08, 0.25))
    start, end = corner.round().astype(int).tolist(), (corner + room).round().astype(int).tolist()
    box = cv2.rectangle(np.zeros_like(page), start, end, (int(random.integers(140, 256)),), int(random.integers(1, 3)))
    return _photographed(
        _tilted(np.pad(cropped(np.maximum(page, box)), int(random.integers(6, 20))), random), 1, random
    )


def ruled(ink: Gray, random: Generator) -> Gray:
    page = np.pad(ink, 10)
    _, top, _, height = cv2.boundingRect((page > 100).astype(np.uint8))
    row, rise = top + height * random.uniform(0.1, 1.05), random.normal(0, 0.012) * page.shape[1]
    ends = (0, round(row - rise)), (page.shape[1], round(row + rise))
    line = cv2.line(np.zeros_like(page), *ends, (int(random.integers(90, 256)),), int(random.integers(1, 3)))
    return _photographed(np.maximum(page, line), 1, random)


def in_a_line(inks: Sequence[Gray], random: Generator) -> Gray:
    """Ink again: the digits side by side, at uneven heights, sizes and distances."""
    pieces = []
    for digit in map(cropped, inks):
        scale = random.uniform(52, 68) / max(digit.shape)
        sized = cv2.resize(digit, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        top = (110 - len(sized)) // 2 + int(random.integers(-7, 8))
        pieces.append(np.pad(sized, ((top, 110 - len(sized) - top), (0, int(random.integers(4, 26))))))
    return np.pad(np.hstack(pieces), ((0, 0), (20, 10)))


SCENES: dict[str, Callable[[Gray, Generator], Gray]] = {
    scene.__name__.replace("_", " "): scene
    for scene in (
        clean,
        hairline,
        thick,
        no_margin,
        off_centre,
        dim,
        shaded,
        hard_shadow,
        boxed,
        ruled,
        at_the_edge,
        wide,
        light_in_a_box,
        out_of_its_box,
    )
}


def cropped(ink: Gray) -> Gray:
    x, y, width, height = cv2.boundingRect((ink > 70).astype(np.uint8))
    return ink[y : y + height, x : x + width]


def _ramp(image: Gray, random: Generator) -> Gray:
    """From 0 to 1 across the image, in a random direction."""
    angle = random.uniform(0, 2 * np.pi)
    rows, columns = np.indices(image.shape)
    distance = rows * np.sin(angle) + columns * np.cos(angle)
    ramp: Gray = (distance - distance.min()) / np.ptp(distance)
    return ramp


def _tilted(ink: Gray, random: Generator) -> Gray:
    height, width = ink.shape
    return cv2.warpAffine(
        ink, cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 1.5), 1), (width, height)
    )


def _photographed(ink: Gray, light: Gray | float, random: Generator) -> Gray:
    reflected = random.uniform(205, 250) * (1 - random.uniform(0.55, 0.95) / 255 * ink.astype(np.float32))
    grain = random.uniform(0, 4) * random.standard_normal(ink.shape, np.float32)
    picture: Gray = (reflected * light + grain).clip(0, 255).astype(np.uint8)
    return picture
