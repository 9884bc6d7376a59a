"""The single characters that generated lines are written with: drawn, scanned and printed. All are light on black."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import ascii_letters

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from ranvier.inputs.ink import Gray
from ranvier_training.synthetic import marks, shapes
from ranvier_training.synthetic.scenes import cropped

SIZE = 48  # pixels in a digit's height
VARIANTS = 200  # of each drawn shape

PRINTED_MARKS = "$$$$$$€€€££%%#&@=*()!?x"
LOOKALIKES = "OoIlijSsZzBbgqD"  # alone, a hand's version of these cannot be told from a digit

_FONT_FILES = ("DejaVuS*", "STIXGeneral*", "cmr10*", "cmb10*", "cmss10*", "cmtt10*")


def drawn(strokes: str, random: Generator) -> Gray:
    """With a pen two pixels wide."""
    stretch = np.array([[random.uniform(0.6, 0.9), random.normal(0, 0.07)], [random.normal(0, 0.07), 1]])
    proportions = np.exp(random.normal(0, 0.15, 2))  # a larger top or a larger bottom
    paths = [((path + 2) / 11) ** proportions @ stretch for path in marks.paths_of(strokes, 0.3, random)]
    points = np.concatenate(paths)
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    scale = (SIZE - 2) / max(extent[1], 0.7 * extent[0])
    canvas = np.zeros((round(extent[1] * scale) + 3, round(extent[0] * scale) + 3), np.uint8)
    lines = [(4 * ((path - low) * scale + 1)).astype(np.int32) for path in paths]
    return cv2.polylines(canvas, lines, False, (255,), 1, cv2.LINE_AA, shift=2)


@cache
def drawn_shapes() -> dict[str, list[list[Gray]]]:
    """For each digit and `?`, its shapes, each in many variants."""
    random = np.random.default_rng(0)
    strokes = {str(digit): own for digit, own in shapes.DIGITS.items()}
    strokes["?"] = [shape for mark, shape in (shapes.LETTERS | shapes.OTHERS).items() if mark != "+"]
    glyphs = {key: [[drawn(shape, random) for _ in range(VARIANTS)] for shape in own] for key, own in strokes.items()}
    glyphs["?"].append([thinned(sized(marks.scribble(random))) for _ in range(VARIANTS)])
    glyphs["?"] += [[_script(letter) for letter in ascii_letters if letter not in LOOKALIKES]] * 8
    return glyphs


def sized(ink: Gray) -> Gray:
    glyph = cropped(ink)
    scale = SIZE / max(len(glyph), 0.6 * glyph.shape[1])
    size = max(2, round(scale * glyph.shape[1])), max(2, round(scale * len(glyph)))
    return cv2.resize(glyph, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def thinned(glyph: Gray) -> Gray:
    """The middle of each stroke, by Zhang and Suen's rule, so that it can be written again with any pen."""
    strokes: Gray = np.pad(cv2.GaussianBlur(glyph, (3, 3), 0) > 110, 1).view(np.uint8)
    weights = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)  # each neighbour is a bit, clockwise
    for _ in range(SIZE // 8):
        for stays in _thinning_tables():
            strokes &= cv2.LUT(cv2.filter2D(strokes, -1, weights, borderType=cv2.BORDER_CONSTANT), stays)
    line = cv2.convertScaleAbs(cv2.GaussianBlur(255 * strokes, (3, 3), 0), alpha=2)
    return cropped(line) if strokes.any() else glyph


@cache
def _thinning_tables() -> list[Gray]:
    around = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    up, right, down, left = around[:, ::2].T
    is_edge = (
        (around.sum(axis=1) // 2 >= 1) & (around.sum(axis=1) <= 6) & ((around < np.roll(around, -1, 1)).sum(1) == 1)
    )
    kept = (right & down & (up | left)), (up & left & (right | down))
    return [(~is_edge | (side == 1)).astype(np.uint8) for side in kept]


def by_digit(examples: Iterable[tuple[Gray, int]]) -> dict[str, list[Gray]]:
    glyphs: dict[str, list[Gray]] = {}
    for glyph, digit in examples:
        glyphs.setdefault(str(digit), []).append(glyph)
    return glyphs


@cache
def fonts() -> list[ImageFont.FreeTypeFont]:
    """Those that come with Matplotlib and Pillow, so that every machine has the same."""
    import matplotlib

    folder = Path(matplotlib.get_data_path(), "fonts/ttf")
    files = sorted(file for pattern in _FONT_FILES for file in folder.glob(pattern) if "Display" not in file.name)
    own = ImageFont.load_default(1.4 * SIZE)
    assert isinstance(own, ImageFont.FreeTypeFont)
    return [own, own, *(ImageFont.truetype(file, 1.4 * SIZE) for file in files)]


@cache
def printed(character: str, font: int) -> tuple[Gray, int]:
    """In a cell two digits high with the baseline at three quarters, and how far it moves the pen."""
    advance = round(fonts()[font].getlength(character))
    cell = Image.new("L", (advance + SIZE // 2, 2 * SIZE))
    ImageDraw.Draw(cell).text((SIZE // 8, 1.5 * SIZE), character, 255, fonts()[font], anchor="ls")
    return np.asarray(cell), advance


def _script(letter: str) -> Gray:
    canvas = np.zeros((3 * SIZE, 3 * SIZE), np.uint8)
    cv2.putText(canvas, letter, (SIZE // 2, 2 * SIZE), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 2.2, (255,), 2, cv2.LINE_AA)
    return thinned(sized(canvas))
