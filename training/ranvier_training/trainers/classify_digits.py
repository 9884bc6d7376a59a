"""Teaches a network to name the digit in an image."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, Self

import torch
from torch import Tensor, nn

from ranvier.manifest import Manifest
from ranvier_training.fit import Run, Schedule, in_batches, predict
from ranvier_training.networks.losses import LossName
from ranvier_training.networks.vit import VisionTransformer
from ranvier_training.trainers.classifier import fit_classifier
from ranvier_training.trainers.digit_data import DIGITS, distort, load_digits, load_own_images
from ranvier_training.trainers.trained import Probabilities, Trained, accuracy, fit_temperature
from ranvier_training.weights import start_from


class ClassifierOptions(Protocol):
    @property
    def classes(self) -> int: ...

    def build(self) -> nn.Module: ...


@dataclass(frozen=True)
class ClassifyDigits:
    description: str = field(repr=False)
    network: ClassifierOptions
    schedule: Schedule
    distortion: float = 1.0
    with_scans: bool = True
    generated: int = 0
    loss: LossName = "cross-entropy"

    def for_run(self, run: Run) -> Self:
        if run.data is None:
            return self
        if run.start_from:
            return replace(self, schedule=Schedule(epochs=10, batch_size=64, learning_rate=1e-3))
        return replace(self, schedule=replace(self.schedule, batch_size=32))

    def train(self, run: Run) -> Trained:
        knows_no_digit = self.network.classes > len(DIGITS)
        if run.data:
            data = load_own_images(run.data, knows_no_digit=knows_no_digit)
        else:
            data = load_digits(with_scans=self.with_scans, generated=self.generated)
        knows_no_digit &= data.labels == DIGITS
        validation = in_batches(data.validation, 500)
        pixels, labels = zip(*validation, strict=True)
        torch.manual_seed(run.seed)
        network = replace(self.network, classes=len(data.labels) + knows_no_digit).build().to(run.device)  # type: ignore[type-var]
        start_from(network, run.start_from, data.labels)
        vary, checkpoint = partial(distort, strength=self.distortion), run.checkpoint(self)
        fit_classifier(network, data.train, data.validation, self.schedule, run, checkpoint, loss=self.loss, vary=vary)
        temperature = fit_temperature([s[:, : len(data.labels)] for s in predict(network, pixels)], labels)
        serving = DigitScores(network, temperature, knows_no_digit=knows_no_digit)
        return Trained(
            serving,
            input_name="pixels",
            output_names=serving.output_names,
            validation=validation,
            accuracy=accuracy,
            manifest=Manifest(
                format=1,
                task="classify-digits",
                description=self.description,
                labels=data.labels,
                preparation="mnist-28x28",
                data=data.sources,
            ),
        )


class DigitScores(Probabilities):
    """A last class of "no digit" gets an output of its own, so that the ten probabilities still sum to 1."""

    def __init__(self, network: nn.Module, temperature: float, *, knows_no_digit: bool) -> None:
        super().__init__(network, temperature)
        self.knows_no_digit = knows_no_digit
        extras = {"no_digit": knows_no_digit, "attention": isinstance(network, VisionTransformer)}
        self.output_names = ("probabilities", *(name for name, is_given in extras.items() if is_given))

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        scores, *attention = (
            network.scores_and_attention(inputs) if isinstance(network, VisionTransformer) else [network(inputs)]
        )
        if self.knows_no_digit:
            return self.calibrate(scores[:, :-1]), scores.softmax(dim=1)[:, -1], *attention
        return self.calibrate(scores), *attention
