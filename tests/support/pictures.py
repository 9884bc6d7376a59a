"""Digits drawn here, in strokes that training never saw."""

import base64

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


def digit(value, side=100, pen=5):
    """Dark on white."""
    picture = Image.new("L", (side, side), 255)
    for stroke in STROKES[value]:
        points = [(x * side / 100, y * side / 100) for x, y in stroke]
        ImageDraw.Draw(picture).line(points, 20, max(1, round(pen * side / 100)), joint="curve")
    return picture


def line_of(digits):
    return Image.fromarray(np.hstack([digit(value) for value in digits]))


def mnist_like(value):
    return 1 - np.asarray(digit(value, pen=9).resize((28, 28), Image.Resampling.LANCZOS), np.float32) / 255


def encoded(picture):
    return base64.b64encode(saved(picture)).decode()
