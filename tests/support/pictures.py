"""Digits drawn here, in strokes that training never saw."""

import base64
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from ranvier_training.synthetic.files import saved

STROKES = {
    0: [[(50, 15), (35, 22), (28, 50), (35, 78), (50, 85), (65, 78), (72, 50), (65, 22), (50, 15)]],
    1: [[(25, 55), (58, 15), (55, 85)]],  # with a continental upstroke
    2: [[(30, 30), (42, 16), (60, 17), (68, 33), (55, 58), (30, 84), (72, 83)]],
    3: [[(32, 20), (55, 14), (67, 28), (47, 48), (69, 62), (60, 83), (31, 82)]],
    4: [[(38, 15), (27, 55), (75, 55)], [(62, 32), (60, 87)]],  # open
    5: [[(70, 16), (37, 16), (33, 46), (55, 43), (69, 60), (58, 83), (30, 81)]],
    6: [[(62, 14), (42, 30), (31, 62), (42, 85), (62, 82), (68, 62), (52, 52), (33, 64)]],
    7: [[(27, 18), (72, 17), (45, 86)], [(40, 52), (76, 51)]],  # crossed
    8: [[(50, 48), (34, 32), (42, 15), (60, 15), (66, 32), (50, 48), (31, 68), (42, 86), (60, 86), (69, 68), (50, 48)]],
    9: [[(67, 22), (50, 13), (33, 27), (42, 46), (66, 38), (67, 22), (68, 68), (55, 86), (33, 80)]],  # curled tail
}


SIGNS = {
    ".": [[(48, 83), (52, 85)]],
    ",": [[(53, 78), (52, 88), (45, 99)]],
    "-": [[(33, 53), (67, 51)]],
    "+": [[(30, 52), (70, 51)], [(51, 32), (50, 72)]],
    "/": [[(68, 6), (32, 96)]],
    ":": [[(49, 36), (52, 38)], [(48, 72), (51, 74)]],
    "#": [[(45, 20), (37, 82)], [(66, 20), (58, 82)], [(25, 42), (78, 40)], [(22, 63), (75, 61)]],
    "x": [[(30, 40), (70, 85)], [(69, 39), (31, 86)]],
}


def digit(value, side=100, pen=5):
    """Dark on white. It may also be a sign."""
    picture = Image.new("L", (side, side), 255)
    for stroke in (STROKES | SIGNS)[value]:
        points = [(x * side / 100, y * side / 100) for x, y in stroke]
        ImageDraw.Draw(picture).line(points, 20, max(1, round(pen * side / 100)), joint="curve")
    return picture


def line_of(digits):
    return Image.fromarray(np.hstack([digit(value) for value in digits]))


def written(text, gap=12, slant=0.0):
    """Characters this many pixels apart, which touch at less than 0."""
    ink, left = np.zeros((100, 100 * len(text) + 80), np.uint8), 40
    for character in text:
        if character == " ":
            left += 60
            continue
        glyph = 255 - np.asarray(digit(int(character) if character.isdigit() else character))
        glyph = glyph[:, glyph.any(axis=0)]
        place = ink[:, left : left + glyph.shape[1]]
        np.maximum(place, glyph, out=place)
        left += glyph.shape[1] + gap
    line = Image.fromarray(255 - np.pad(ink[:, : left + 40], ((10, 10), (0, 0))))
    return line.transform(line.size, Image.Transform.AFFINE, (1, slant, -60 * slant, 0, 1, 0), fillcolor=255)


def page_of(*texts):
    """A line every 150 pixels, from (100, 100)."""
    page = Image.new("L", (900, 1200), 255)
    for row, text in enumerate(texts):
        page.paste(written(text), (100, 100 + 150 * row))
    return page


def document(pages, form, **options):
    file = BytesIO()
    pages[0].save(file, form, save_all=True, append_images=pages[1:], **options)
    return file.getvalue()


def mnist_like(value):
    return 1 - np.asarray(digit(value, pen=9).resize((28, 28), Image.Resampling.LANCZOS), np.float32) / 255


def encoded(picture):
    return base64.b64encode(saved(picture)).decode()
