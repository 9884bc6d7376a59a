"""Writes a text as a line of ink, light on black: in one of many hands, or in print."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from string import ascii_letters, ascii_lowercase, ascii_uppercase

import cv2
import numpy as np

from ranvier.inputs.ink import Gray, window
from ranvier_training.synthetic import glyphs
from ranvier_training.synthetic.glyphs import SIZE

ROWS, BASELINE = 112, 80
MARGIN = 2 * SIZE  # room to slant in, and for a picture's margin

_AS_IN_WORDS = ascii_lowercase + "aaeeeiioooosssttnnrll"
_LONE_LETTERS = [letter for letter in ascii_letters if letter not in "OIl"]  # in many fonts those are 0 and 1


@dataclass(frozen=True)
class Hand:
    glyph: Callable[[str], Gray]  # of a digit or `?`
    pen: int  # by how many pixels its strokes are widened
    own_width: int = 0  # and how wide they already are, beyond a thin line


@dataclass(frozen=True)
class Writing:
    ink: Gray
    cells: list[int]  # the walls between the characters, where they are evenly spaced


def by_hand(text: str, hand: Hand, random: Random, *, gap: float | None = None) -> Writing:
    """`gap` is the usual one between digits, as a share of their height. Below 0 they run into each other."""
    has_cells = gap is None and random.random() < 0.14
    if gap is None:
        gap = random.choice([random.uniform(-0.12, 0.08), random.uniform(0, 0.3), random.uniform(0, 0.3)])
        gap = random.uniform(0.3, 1) if random.random() < 0.06 else gap
    stretch = random.uniform(0.7, 1.1) if has_cells else random.lognormvariate(0.1, 0.24)
    pitch, unsteady = round(SIZE * random.uniform(0.9, 1.6)), random.uniform(0.02, 0.12)
    joins = random.random() < 0.25 and not has_cells
    heights = {
        "0": random.choice([1, 1, random.uniform(0.55, 1)]),
        "1": random.choice([1, 1, random.uniform(0.9, 1.25)]),
    }
    shrinks, fades = random.choice([1, 1, random.uniform(0.94, 1)]), random.choice([0.1, 0.1, 0.1, 0.45])
    strength = random.uniform(0.4, 0.8) if random.random() < 0.08 else 1  # of pencil beside printed signs
    ink = np.zeros((ROWS, 2 * MARGIN + len(text) * 4 * SIZE), np.uint8)
    x, last_top = MARGIN, None
    for index, character in enumerate(text):
        size = max(0.7, shrinks**index) * random.lognormvariate(0, unsteady)
        if character == " ":
            x, last_top = x + (pitch if has_cells else round(SIZE * (random.uniform(0.65, 1.1) + max(0, gap)))), None
            continue
        if character in "0123456789?":
            size *= heights.get(character) or (random.uniform(0.55, 1.1) if character == "?" else 1)
            glyph = _resized(hand.glyph(character), size * stretch * random.lognormvariate(0, 0.1), size)
            top = (
                BASELINE
                - round(SIZE * (size + random.gauss(0, 0.5 * unsteady)))
                + (round(SIZE * size) - len(glyph)) // 2
            )
            top += round(SIZE * random.uniform(0, 0.25)) if character in "479" and random.random() < 0.15 else 0
            step = gap + random.gauss(0, 0.05)
            step = max(step, 0.08 + hand.pen / SIZE) if glyph.shape[1] < 0.25 * SIZE else step
        else:
            glyph, top = _sign(character, hand.own_width, random, is_last=index == len(text) - 1)
            step = max(gap, 0.08) + random.uniform(0, 0.12) if character != "/" else gap - random.uniform(0, 0.1)
        is_tight = step < 0 or glyph.shape[1] < 0.25 * SIZE or not character.isdigit()
        left = x + max(0, round(SIZE * (step - gap))) * is_tight
        if has_cells:
            left = x + round((pitch - glyph.shape[1]) / 2 + random.gauss(0, 0.07 * pitch))
        top = min(max(top, 0), ROWS - len(glyph))
        place = ink[top : top + len(glyph), left : left + glyph.shape[1]]
        np.maximum(
            place,
            cv2.convertScaleAbs(glyph, alpha=(strength if character.isdigit() else 1) * (1 - fades * random.random())),
            out=place,
        )
        own_top = (left + int(glyph[min(2, len(glyph) - 1)].argmax()), top + 2) if character.isdigit() else None
        if joins and last_top and own_top and text[index - 1] in "0568" and random.random() < 0.7:
            _join(ink, last_top, own_top, 1 + hand.own_width, random)
        x, last_top = x + pitch if has_cells else left + glyph.shape[1] + round(SIZE * step), own_top
    ink = _bent(ink[:, : x + MARGIN], random.gauss(0.05, 0.1) if has_cells else random.gauss(0.14, 0.22), random)
    return Writing(widened(ink, hand.pen), list(range(MARGIN, x + 1, pitch)) if has_cells else [])


def in_print(text: str, random: Random) -> Writing:
    font, spacing = random.randrange(len(glyphs.fonts())), random.choice([0, 0, random.randint(-2, 12)])
    pitch = random.randint(SIZE, 3 * SIZE // 2) if random.random() < 0.08 else 0
    ink: Gray = np.zeros((ROWS, 2 * MARGIN + len(text) * 3 * SIZE), np.uint8)
    x, letters = MARGIN, random.choice([_AS_IN_WORDS, _AS_IN_WORDS, _AS_IN_WORDS.upper()])
    for index, character in enumerate(text):
        if character == "?" and "???" in text:
            character = random.choice(letters if index else ascii_uppercase)
        elif character == "?":
            character = random.choice(random.choice([glyphs.PRINTED_MARKS, _LONE_LETTERS]))
        cell, advance = glyphs.printed(character, font)
        left = x + (pitch - advance) // 2 - SIZE // 8 if pitch else x
        place = ink[BASELINE - 3 * SIZE // 2 : BASELINE + SIZE // 2, left : left + cell.shape[1]]
        np.maximum(place, cell, out=place)
        x += pitch or advance + spacing * (2 if character == " " else 1)
    ink = cv2.dilate(ink[:, : x + MARGIN], window(*[random.choice([1, 1, 1, 2, 3])] * 2))
    return Writing(ink, list(range(MARGIN, x + 1, pitch)) if pitch else [])


def widened(ink: Gray, pixels: int) -> Gray:
    return cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (pixels + 1, pixels + 1))) if pixels else ink


def _resized(glyph: Gray, across: float, down: float) -> Gray:
    size = min(max(2, round(across * glyph.shape[1])), 2 * SIZE), min(max(2, round(down * len(glyph))), 3 * SIZE // 2)
    return cv2.resize(glyph, size)


def _sign(character: str, width: int, random: Random, *, is_last: bool) -> tuple[Gray, int]:
    """Its glyph and its top row. Strokes are in heights of a digit, down from the baseline."""
    between = random.uniform
    dot = [(0, 0), (between(-0.05, 0.07), between(-0.06, 0.06))]
    level, thickness = between(-0.06, 0.02), width + 1
    match character:
        case ".":
            strokes, thickness = [dot], thickness + random.choice([0, 1, 1, 2, 3, 5])
            level = between(-0.5, 0) if random.random() < 0.08 else level
        case ",":
            strokes, level = (
                [[(0, 0), (between(-0.03, 0.05), 0.12), (between(-0.16, 0), between(0.24, 0.4))]],
                level - 0.06,
            )
        case ":":
            strokes, thickness = [dot, [(x, y - between(0.35, 0.5)) for x, y in dot]], thickness + random.randint(0, 3)
            level -= between(0, 0.2)
        case "-":
            strokes = [
                [(0, 0), (between(0.25, 0.8 if is_last else 0.6), random.gauss(-0.03, 0.08 if is_last else 0.03))]
            ]
            level = between(-0.8, 0) if is_last else between(-0.62, -0.3)
        case "+":
            arm, level = between(0.2, 0.36), between(-0.6, -0.4)
            strokes = [[(-arm, between(-0.04, 0.04)), (arm, 0)], [(between(-0.05, 0.05), -arm), (0, arm)]]
        case _:
            strokes, level = [[(0, between(0, 0.25)), (between(0.2, 0.6), between(-1.3, -1))]], 0
    paths = [np.array(stroke) * SIZE for stroke in strokes]
    points = np.concatenate(paths)
    corner = points.min(axis=0) - thickness // 2 - 1
    glyph = np.zeros((points.max(axis=0) - corner + thickness // 2 + 2).astype(int)[::-1], np.uint8)
    cv2.polylines(glyph, [(path - corner).astype(np.int32) for path in paths], False, (255,), thickness, cv2.LINE_AA)
    return glyph, round(BASELINE + level * SIZE + corner[1])


def _join(ink: Gray, start: tuple[int, int], end: tuple[int, int], thickness: int, random: Random) -> None:
    """The pen stays on the paper from the top of one digit to the next."""
    along = np.linspace(0, 1, 8)[:, None]
    path = start + along * np.subtract(end, start) + (0, random.uniform(-2, 9)) * np.sin(np.pi * along)
    cv2.polylines(ink, [path.astype(np.int32)], False, (random.randint(150, 255),), thickness, cv2.LINE_AA)


def _bent(ink: Gray, slant: float, random: Random) -> Gray:
    """Slanted, and with each part of the line pushed a little out of place."""
    knots = np.random.default_rng(random.getrandbits(32)).standard_normal((6, ink.shape[1] // 20, 2), np.float32)
    places: Gray = cv2.resize(knots * random.uniform(0.4, 2), ink.shape[::-1])
    rows = np.arange(ROWS, dtype=np.float32)[:, None]
    places[..., 0] += np.arange(ink.shape[1], dtype=np.float32) + slant * (rows - BASELINE + SIZE / 2)
    places[..., 1] += rows
    return cv2.remap(ink, places, None, cv2.INTER_LINEAR)  # type: ignore[call-overload,no-any-return]
