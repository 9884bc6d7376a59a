"""Draws digits, printed characters, letters and scribbles. Each comes back as light ink on black."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ranvier.inputs.ink import Gray
from ranvier_training.synthetic import shapes

SIDE = 96

PRINTED_NON_DIGITS = "AEFHKMNPRVWXYkmnwx#%&@+=*"


def paths_of(strokes: str, tremor: float, random: Generator) -> list[NDArray[np.float64]]:
    paths = []
    for stroke in strokes.split():
        points = np.array([list(map(int, point)) for point in stroke.lstrip("~").split(",")], np.float64)
        points += random.normal(0, tremor, points.shape)
        paths.append(_rounded(points) if stroke[0] == "~" else points)
    return paths


def drawn(strokes: str, random: Generator) -> Gray:
    paths = paths_of(strokes, 0.3, random)
    return _with_pen([(path - 4.5) * (random.uniform(0.7, 1.05), 1) / 9 for path in paths], random)


def digit(value: int, random: Generator) -> Gray:
    return drawn(str(random.choice(shapes.DIGITS[value])), random)


def letter(random: Generator) -> Gray:
    if random.random() < 0.6:
        return drawn(str(random.choice(list(shapes.LETTERS.values()))), random)
    return printed(str(random.choice(list(PRINTED_NON_DIGITS))), random)


def printed(character: str, random: Generator) -> Gray:
    image = Image.new("L", (SIDE, SIDE))
    font, weight = ImageFont.load_default(70), int(random.integers(0, 4))
    ImageDraw.Draw(image).text((SIDE / 2, SIDE / 2), character, 255, font, anchor="mm", stroke_width=weight)
    return np.asarray(image)


def scribble(random: Generator) -> Gray:
    count = int(random.integers(8, 30))
    kind = random.integers(4)
    if kind == 0:  # a wandering pen
        turns = np.cumsum(random.normal(0, 1.3, count * 2))
        points = np.cumsum(np.stack([np.cos(turns), np.sin(turns)], axis=1), axis=0)
    elif kind == 1:  # to and fro
        points = np.stack([np.linspace(0, 1, count), np.arange(count) % 2], axis=1) + random.normal(0, 0.12, (count, 2))
        points = points[:, :: int(random.choice([1, -1]))]
    else:
        points = random.random((count, 2))
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5
    paths = np.split(points[: count // 2 * 2], count // 2) if kind == 3 and random.random() < 0.4 else [points]
    return _with_pen([_rounded(path) if random.random() < 0.6 else path for path in paths], random)


def noise(random: Generator) -> Gray:
    """A whole picture, rather than ink: static, dust or blotches."""
    side = int(random.choice([28, 28, 50, 100, 160]))
    kind = random.integers(4)
    picture: Gray
    if kind == 0:
        picture = random.uniform(0, 255, (side, side))
    elif kind == 1:
        picture = random.normal(random.uniform(0, 255), random.uniform(8, 70), (side, side))
    elif kind == 2:
        picture = np.abs(random.choice([0, 255]) - 255.0 * (random.random((side, side)) < random.uniform(0.01, 0.5)))
    else:
        cells = int(random.integers(5, 16))
        picture = cv2.resize(random.uniform(0, 255, (cells, cells)), (side, side), interpolation=cv2.INTER_CUBIC)
    return picture.clip(0, 255).astype(np.uint8)


def _rounded(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Chaikin's corner cutting."""
    for _ in range(3):
        cuts = np.stack([0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1)
        points = np.concatenate([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def _with_pen(paths: list[NDArray[np.float64]], random: Generator) -> Gray:
    """Draws paths that lie within ±0.5, slanted."""
    slant = np.array([[1, 0], [random.normal(-0.08, 0.12), 1]])
    lines = [((path @ slant * 0.62 + 0.5) * SIDE).round().astype(np.int32) for path in paths]
    return cv2.polylines(
        np.zeros((SIDE, SIDE), np.uint8), lines, False, (255,), int(random.integers(1, 8)), cv2.LINE_AA
    )
