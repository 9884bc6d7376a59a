"""Lines for the reader to learn from, cut out by the code that cuts them for serving."""

import math
from collections.abc import Sequence
from random import Random
from typing import Literal

import cv2
import numpy as np
import torch

from ranvier.errors import RanvierError, SetupError
from ranvier.inputs.images import ImageFile
from ranvier.inputs.ink import Gray, window
from ranvier.inputs.lines import HEIGHT, PAGE_SIDE, find_lines, stacked
from ranvier.settings import load_settings
from ranvier.tasks.read_digits import WIDTH_STEP
from ranvier_training.datasets import mnist, scans
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.datasets.transcribed import SIGNS
from ranvier_training.fit import Batch
from ranvier_training.synthetic import glyphs, scenes
from ranvier_training.synthetic.lines import Source

LABELS = ["", *"0123456789", *SIGNS]  # the first is CTC's blank
MNIST_WIDTH, SCAN_WIDTH = 4, 1  # of their strokes, beyond a thin line


def real_digits(split: Literal["train", "validation"]) -> list[Source]:
    """MNIST's and the scans', each as they are and thinned to be written with any pen."""
    images = [(glyphs.sized(scenes.enlarged(image)), label) for image, label in zip(*mnist.split(split), strict=True)]
    pictures = [(glyphs.sized(scenes.ink_of(ImageFile(scan.png).decode())), scan.digit) for scan in scans.read(split)]
    thin_images, thin_pictures = (
        glyphs.by_digit((glyphs.thinned(glyph), digit) for glyph, digit in each) for each in (images, pictures)
    )
    images_both = [(glyphs.by_digit(images), MNIST_WIDTH), *[(thin_images, 0)] * 3]
    scans_both = [(glyphs.by_digit(pictures), SCAN_WIDTH), (thin_pictures, 0)]
    return images_both + scans_both * 2  # so each is drawn as often; the scans alone show continental shapes


def strips_of(pictures: Sequence[Labelled]) -> list[tuple[Gray, str]]:
    """Where a picture has more lines than its text, the largest are taken to be the text's."""
    settings, examples = load_settings(), []
    for picture in pictures:
        try:
            pages = ImageFile(picture.input).pages(PAGE_SIDE, settings.max_pages, settings.max_image_pixels)
            found, texts = [line for page in pages for line in find_lines(page.gray)], picture.label.splitlines()
        except RanvierError as error:
            raise SetupError(f"{picture.place}: {error}") from None
        if len(found) < len(texts):
            raise SetupError(f"{picture.place}: found {len(found)} line(s) of writing, but its text has {len(texts)}")
        largest = sorted(range(len(found)), key=lambda index: -found[index].area)[: len(texts)]
        examples += [(found[index].strip, text) for index, text in zip(sorted(largest), texts, strict=True)]
    return examples


def unwritten_signs(texts: Sequence[str]) -> list[int]:
    return [LABELS.index(sign) for sign in SIGNS if not any(sign in text for text in texts)]


def varied(strip: Gray, random: Random) -> Gray:
    """Stretched, slanted and moved, and perhaps with another pen."""
    across, down, slant = random.lognormvariate(0, 0.15), random.uniform(0.8, 1.1), random.gauss(0, 0.18)
    move = [
        [across, slant, random.uniform(2, 6) - slant * HEIGHT / 2],
        [0, down, (1 - down) * HEIGHT / 2 + random.gauss(0, 1)],
    ]
    moved = cv2.warpAffine(strip, np.array(move), (round(across * strip.shape[1]) + 8, HEIGHT))
    other_pen = random.choice([cv2.dilate, cv2.erode])(moved, window(2, 2))
    share = random.uniform(0, 0.8)
    return cv2.normalize(cv2.addWeighted(moved, 1 - share, other_pen, share, 0), moved, 255, 0, cv2.NORM_INF)


def in_batches(examples: Sequence[tuple[Gray, str, bool]], size: int) -> list[Batch]:
    """Of lines of about one length. A target is whether the line is the user's own, and then its text."""
    ordered, batches = sorted(examples, key=lambda example: example[0].shape[1]), []
    for start in range(0, len(ordered), size):
        chosen = ordered[start : start + size]
        width = math.ceil(chosen[-1][0].shape[1] / WIDTH_STEP) * WIDTH_STEP
        longest = max(1, *(len(text) for _, text, _ in chosen))
        targets = [[is_own, *map(LABELS.index, text), *[0] * (longest - len(text))] for _, text, is_own in chosen]
        batches.append((torch.from_numpy(stacked([strip for strip, _, _ in chosen], width)), torch.tensor(targets)))
    return batches
