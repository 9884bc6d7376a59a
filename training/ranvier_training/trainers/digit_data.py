"""Digit images for training, prepared by the code that prepares them for serving."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from ranvier.errors import SetupError
from ranvier.inputs.digits import FRAME, normalise
from ranvier.inputs.images import ImageFile
from ranvier.inputs.ink import Gray
from ranvier.manifest import DataSource
from ranvier_training.datasets import labelled, mnist, scans
from ranvier_training.fit import Batch, repeated
from ranvier_training.synthetic import scenes
from ranvier_training.synthetic.examples import generate
from ranvier_training.synthetic.in_parallel import in_parallel

DIGITS = list("0123456789")
SCAN_REPEATS = 4  # the scans are few, and alone in showing continental shapes
LEAST_EPOCH = 1500  # examples
CHUNK = 500  # examples that are generated from one seed


@dataclass(frozen=True)
class DigitData:
    train: Batch  # pixels (count, 784) in 0..1, and labels
    validation: Batch
    sources: list[DataSource]
    labels: list[str]


def load_digits(
    *, with_scans: bool, generated: int = 0, prepare_mnist: Callable[[Gray], Gray | None] = normalise
) -> DigitData:
    """`generated` adds that many synthetic examples, some of them of an eleventh class: no digit."""
    images, labels = mnist.read("train")
    random = np.random.default_rng(0)  # the same data whatever the run's seed, so that runs can be compared
    splits = []
    for name, indices in mnist.training_split(random).items():
        examples = [(prepare_mnist(images[index]), int(labels[index])) for index in indices]
        pictures = [(ImageFile(s.png).decode(), s.digit) for s in scans.read(name)] if with_scans else []
        repeats = SCAN_REPEATS if name == "train" else 1
        examples += [(normalise(picture), digit) for picture, digit in pictures] * repeats
        if generated and name == "train":
            inks = [(scenes.ink_of(picture), digit) for picture, digit in pictures] * 3
            inks += [(scenes.enlarged(images[index]), int(labels[index])) for index in indices[:12_000]]
            made = in_parallel(partial(_generated, inks), range(math.ceil(generated / CHUNK)))
            examples += tqdm(made, desc="generating", total=generated, mininterval=5)
        splits.append(_stack(examples))
    return DigitData(splits[0], splits[1], [mnist.SOURCE, scans.SOURCE] if with_scans else [mnist.SOURCE], DIGITS)


def plain_mnist(split: Literal["train", "validation", "test"]) -> Batch:
    """As published, with no preparation."""
    images, labels = mnist.split(split)
    return torch.tensor(images).flatten(1) / 255, torch.tensor(labels).long()


def load_own_images(path: Path, *, need_labels: bool = True, knows_no_digit: bool = False) -> DigitData:
    """Where the labels are the ten digits, `knows_no_digit` mixes in synthetic marks, or that would be forgotten."""
    images = labelled.read_images(path, need_labels=need_labels)
    labels = labelled.labels_of(images) if need_labels else sorted({image.label for image in images})
    train, held_out = (
        [(ImageFile(i.input).decode(), labels.index(i.label)) for i in part] for part in labelled.split(images)
    )
    examples = repeated([(normalise(picture), label) for picture, label in train], LEAST_EPOCH)
    if knows_no_digit and labels == DIGITS:
        frames = [(scenes.enlarged(frame), label) for frame, label in examples[: len(train)] if frame is not None]
        examples += generate(frames, LEAST_EPOCH, np.random.default_rng(0))
    validation = [(normalise(picture), label) for picture, label in held_out]
    return DigitData(_stack(examples), _stack(validation), [labelled.source_of(path)], labels)


def _generated(inks: list[tuple[Gray, int]], seed: int) -> list[tuple[Gray | None, int]]:
    return list(generate(inks, CHUNK, np.random.default_rng(seed)))


def _stack(examples: list[tuple[Gray | None, int]]) -> Batch:
    inked = [(image, label) for image, label in examples if image is not None]
    if not inked:
        raise SetupError("the images are blank")
    images, labels = zip(*inked, strict=True)
    return torch.from_numpy(np.stack(images)).flatten(1) / 255, torch.tensor(labels)


def distort(pixels: Tensor, strength: float) -> Tensor:
    """Another hand's version of each digit: turned, slanted, stretched, bent, and with another pen."""
    if not strength:
        return pixels
    count = len(pixels)
    images = pixels.reshape(count, 1, FRAME, FRAME)
    with pixels.device:
        spread = torch.tensor([[0.09, 0.14, 0.05], [0.09, 0.06, 0.05]])  # of each entry of the affine map
        affine = torch.eye(2, 3) + strength * spread * torch.randn(count, 2, 3)
        bends = functional.interpolate(torch.randn(count, 2, 4, 4), size=FRAME, mode="bilinear", align_corners=True)
        # A gain above 1 widens the stroke's soft edge, and a floor narrows it.
        gain, floor = 1 + strength * torch.rand(count, 1), strength * 0.3 * torch.rand(count, 1) ** 2
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid + strength * 0.05 * bends.permute(0, 2, 3, 1), align_corners=False)
    return ((moved.flatten(1) - floor) * gain / (1 - floor)).clamp(0, 1)
