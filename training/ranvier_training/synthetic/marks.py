"""Draws continental digits, printed characters, letters and scribbles. Each comes back as light ink on black."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ranvier.inputs.ink import Gray

SIDE = 96

# A shape is strokes separated by spaces; a stroke is points, each a column and a row on a grid of 0-9.
# A stroke that starts with ~ is rounded.
DIGIT_STROKES = {
    0: ["~50,21,15,28,59,88,85,71,50,41"],
    1: ["15,60,69", "07,50,59", "24,60,59", "~16,44,60 60,69", "32,50,59 29,89", "08,50,69", "33,60,49"],
    2: ["~22,30,70,83,46,19 19,89", "~22,40,71,75,39,18,26,58,89"],
    3: ["10,80,44 ~44,84,88,49,18", "~21,50,81,74,44 ~44,85,88,49,18"],
    4: ["30,15,85 63,69", "20,25,75 70,79", "~40,23,15,45,85 64,59", "60,16,96 60,69", "50,16,86 55,59"],
    5: ["80,30,24 ~24,63,86,69,28", "~30,24,54,76,59,28 30,90"],
    6: ["~70,31,16,39,78,75,45,27"],
    7: ["10,80,49 35,85", "12,10,80,39 25,85", "20,70,59 34,94", "~11,30,51,80 80,49 36,86", "10,80,49"],
    8: ["~71,40,12,44,87,59,18,35,73,71"],
    9: [
        "~71,40,12,34,73,71 ~71,75,68,39,18",
        "~80,30,13,45,82 ~80,85,79,39,17",
        "~71,40,22,44,72 ~70,77,59,29",
        "~70,30,23,54,85,69,19",
    ],
}
LETTER_STROKES = {
    "A": "19,50,99 36,76",
    "E": "80,20,29,89 24,74",
    "F": "80,20,29 24,74",
    "H": "10,19 80,89 15,85",
    "K": "20,29 80,25,89",
    "M": "09,10,56,90,99",
    "N": "19,10,89,80",
    "P": "29,20 ~20,70,83,65,25",
    "R": "29,20 ~20,70,83,64,25 35,89",
    "T": "00,90 50,59",
    "V": "10,59,90",
    "W": "00,29,53,79,90",
    "X": "10,89 80,19",
    "Y": "10,55,90 55,59",
    "k": "20,29 74,27,79",
    "m": "02,08 ~04,22,43,48 ~44,72,93,98",
    "n": "12,19 ~14,42,83,89",
    "w": "~02,18,38,54 ~54,68,88,92",
    "#": "30,29 70,69 03,93 06,96",
    "+": "51,59 15,95",
    "=": "03,93 06,96",
    "*": "50,59 12,97 92,17",
}
PRINTED_NON_DIGITS = "AEFHKMNPRVWXYkmnwx#%&@+=*"


def drawn(strokes: str, random: Generator) -> Gray:
    paths = []
    for stroke in strokes.split():
        points = np.array([list(map(int, point)) for point in stroke.lstrip("~").split(",")], np.float64)
        points += random.normal(0, 0.3, points.shape)
        paths.append(_rounded(points) if stroke[0] == "~" else points)
    return _with_pen([(path - 4.5) * (random.uniform(0.7, 1.05), 1) / 9 for path in paths], random)


def continental_digit(digit: int, random: Generator) -> Gray:
    return drawn(str(random.choice(DIGIT_STROKES[digit])), random)


def letter(random: Generator) -> Gray:
    if random.random() < 0.6:
        return drawn(str(random.choice(list(LETTER_STROKES.values()))), random)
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
