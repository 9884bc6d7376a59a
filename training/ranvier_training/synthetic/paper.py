"""Puts a line of ink on a form, and scans or photographs it."""

from functools import cache
from itertools import pairwise
from random import Random

import cv2
import numpy as np

from ranvier.inputs.ink import Gray
from ranvier_training.synthetic.glyphs import SIZE
from ranvier_training.synthetic.handwriting import BASELINE, ROWS, Writing

TEXTURES, TEXTURE_SHAPE = 240, (128, 640)


def on_paper(writing: Writing, random: Random) -> tuple[Gray, list[float]]:
    """The picture, and the left, top, right and bottom of the writing in it."""
    ink = writing.ink
    x, y, width, height = cv2.boundingRect(ink) if ink.any() else (SIZE, BASELINE - SIZE, 3 * SIZE, SIZE)
    corners = np.array([(x, y), (x + width, y + height)])
    ink = np.maximum(ink, _printed_lines(writing, (x, x + width), random))
    if writing.cells:
        x, width = writing.cells[0] - 3, writing.cells[-1] - writing.cells[0] + 6
    tilt = random.gauss(0, 0.02)
    ink = cv2.warpAffine(ink, np.array([[1, 0, 0], [tilt, 1, -tilt * ink.shape[1] / 2]]), ink.shape[::-1])
    left, right, above, below = (round(SIZE * random.uniform(-0.03, most)) for most in (0.7, 0.7, 0.45, 0.45))
    left, top = max(0, x - left), max(0, y - above)
    ink = ink[top : y + height + below, left : x + width + right]
    scale = random.choice([random.uniform(0.35, 0.7), random.uniform(0.6, 1), random.uniform(0.6, 1)])
    ink = cv2.GaussianBlur(ink, (0, 0), random.uniform(0.3, 0.7) / scale)
    ink = cv2.resize(ink, (max(8, round(ink.shape[1] * scale)), max(8, round(len(ink) * scale))))
    return _scanned(ink, random), ((corners - (left, top)) * scale).ravel().tolist()


def _scanned(ink: Gray, random: Random) -> Gray:
    darkness = ink * np.float32(random.uniform(0.5, 1) / max(1, ink.max()))
    darkness *= 1 - random.choice([0.1, 0.3, 0.55]) * _patch(_textures("pressure"), ink.shape, random)
    light, usual = 1 - darkness, cv2.mean(darkness, (ink > 40).view(np.uint8))[0] or 0.4
    if random.random() < 0.5:
        light *= 1 - random.uniform(0.15, 0.8) * usual * _patch(_textures("pattern"), ink.shape, random)
    if is_shaded := random.random() < 0.2:
        light *= 1 - random.uniform(0.1, 0.55) * _patch(_textures("shade"), ink.shape, random)
    light += random.uniform(0, 0.25) * usual * (_patch(_textures("grain"), ink.shape, random) - 0.5)
    picture = cv2.convertScaleAbs(light.clip(0), alpha=random.uniform(130, 255))
    if usual > 0.4 and not is_shaded and random.random() < 0.05:  # as a fax or a one-bit scan
        return cv2.threshold(picture, 0, 255, cv2.THRESH_OTSU)[1]
    if random.random() < 0.3:
        file = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, random.randint(30, 90)])[1]
        picture = np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE))
    return cv2.bitwise_not(picture) if random.random() < 0.03 else picture


def _printed_lines(writing: Writing, extent: tuple[int, int], random: Random) -> Gray:
    """Rules, squares, the comb of a form, and scraps of the rows above and below."""
    lines, between = np.zeros_like(writing.ink), random.randint
    colour, thickness, end = (between(70, 255),), random.choice([1, 1, 2, 2, 3]), lines.shape[1]
    top, bottom = BASELINE - SIZE - between(0, 22), BASELINE + between(-3, 20)

    def line(*ends: tuple[int, int]) -> None:
        cv2.line(lines, ends[0], ends[1], colour, thickness)

    kind = random.random()
    if (walls := writing.cells) and kind < 0.75:
        is_open, inset = kind < 0.35, random.choice([0, 0, between(2, 5)])
        top = bottom - between(10, 55) if is_open else top
        for left, right in pairwise(walls):
            corners = np.array(
                [(left + inset, top), (left + inset, bottom), (right - inset, bottom), (right - inset, top)]
            )
            cv2.polylines(lines, [corners.astype(np.int32)], not is_open, colour, thickness)
    elif kind < 0.3:
        for row in (bottom - between(0, 6), top, between(top, bottom))[: random.choice([1, 1, 1, 2, 2, 3])]:
            line((0, row), (end, row + between(-2, 2)))
        if random.random() < 0.15:
            lines[:, np.arange(end) % (period := between(6, 16)) < period // 2] = 0
    elif kind < 0.36:
        cv2.rectangle(
            lines, (extent[0] - between(6, 30), top), (extent[1] + between(6, 30), bottom + 3), colour, thickness
        )
    elif kind < 0.43:
        colour, step = (between(40, 120),), between(SIZE // 2, 3 * SIZE // 2)
        for place in range(between(0, step), end, step):
            line((place, 0), (place, ROWS))
            line((0, place), (end, place))
    if random.random() < 0.08:
        rows = random.choice([-1, 1]) * (SIZE + between(6, 18))
        shift = np.array([[-1, 0, end + between(-SIZE, SIZE)], [0, 1, rows]], np.float64)
        lines = np.maximum(lines, cv2.warpAffine(writing.ink, shift, lines.shape[::-1]))
    return lines


def _patch(textures: list[Gray], shape: tuple[int, ...], random: Random) -> Gray:
    """In 0..1."""
    texture = random.choice(textures)
    if shape[1] > texture.shape[1]:
        texture = np.tile(texture, (1, shape[1] // texture.shape[1] + 1))
    top, left = random.randint(0, len(texture) - shape[0]), random.randint(0, texture.shape[1] - shape[1])
    return texture[top : top + shape[0], left : left + shape[1]]


@cache
def _textures(kind: str) -> list[Gray]:
    random = np.random.default_rng(0)
    make = {"pattern": _pattern, "shade": _shade, "grain": _grain, "pressure": _pressure}[kind]
    textures = (make(random).astype(np.float32) for _ in range(TEXTURES if kind == "pattern" else TEXTURES // 6))
    return [(texture - texture.min()) / (np.ptp(texture) + 1e-6) for texture in textures]


def _blotches(size: float, random: np.random.Generator) -> Gray:
    cells = [max(2, round(side / size)) for side in TEXTURE_SHAPE]
    return cv2.resize(random.random(cells), TEXTURE_SHAPE[::-1], interpolation=cv2.INTER_CUBIC)


def _grain(random: np.random.Generator) -> Gray:
    return _blotches(random.uniform(1, 3), random)


def _pressure(random: np.random.Generator) -> Gray:
    return _blotches(random.choice([1.5, 3, 10, 20]), random)


def _shade(random: np.random.Generator) -> Gray:
    shade = _blotches(random.uniform(80, 250), random)
    return (
        shade if random.random() < 0.6 else cv2.blur((shade > 0.5).astype(np.float32), [int(random.integers(1, 9))] * 2)
    )


def _pattern(random: np.random.Generator) -> Gray:
    """What is printed on cheques and tickets against forgery: families of wavy lines, or a screen of dots."""
    rows, columns = np.indices(TEXTURE_SHAPE)
    is_screen, angle, period = random.random() < 0.35, random.uniform(-0.8, 0.8), random.uniform(3.5, 11)
    families = []
    for turn in (0, np.pi / 2) if is_screen else (0, random.uniform(0.6, 2.5))[: random.choice([1, 2, 2])]:
        waves = 0 if is_screen else random.uniform(10, 45) * _blotches(random.uniform(25, 70), random)
        across = rows * np.cos(angle + turn) + columns * np.sin(angle + turn) + waves
        families.append((0.5 + 0.5 * np.cos(2 * np.pi * across / period)) ** random.uniform(1, 6))
        period *= 1 if is_screen else random.uniform(0.8, 1.8)
    if is_screen:
        return np.asarray(
            random.choice([-1, 1]) * families[0] * families[1] + random.uniform(0.3, 1.2) * _grain(random)
        )
    return np.asarray(cv2.GaussianBlur(np.max(families, axis=0), (0, 0), 0.6) + 0.2 * _grain(random))
