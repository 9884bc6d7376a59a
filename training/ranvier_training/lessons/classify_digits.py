"""Teaches a network to name the digit in an image."""

from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import torch
from torch import Tensor, nn

from ranvier.manifest import Manifest
from ranvier_training.fit import Batch, GradientDescent, Learner, Run, Schedule, fit, predict
from ranvier_training.lessons.digit_data import DIGITS, distort, in_batches, load_digits, load_own_images
from ranvier_training.lessons.trained import Probabilities, Trained, accuracy, fit_temperature, has_labels
from ranvier_training.networks.perceptron import Perceptron, PerceptronRule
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
        start_from(network, run.start_from, same_labels=has_labels(run.start_from, data.labels))
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):  # convolution and pooling run several times faster in this layout
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)

        def draw_epoch() -> list[Batch]:
            batches = in_batches(data.train, self.schedule.batch_size, shuffle=True)
            return [(distort(x, self.distortion), y) for x, y in batches] if self.distortion else batches

        def validate() -> float:
            return accuracy(predict(network, pixels), labels)

        fit(network, self._learner(network), draw_epoch, validate, self.schedule, run, run.checkpoint(self))
        temperature = fit_temperature([s[:, : len(data.labels)] for s in predict(network, pixels)], labels)
        return Trained(
            (DigitOrNone if knows_no_digit else Probabilities)(network, temperature),
            input_name="pixels",
            output_names=("probabilities", "no_digit") if knows_no_digit else ("probabilities",),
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

    def _learner(self, network: nn.Module) -> Learner:
        if isinstance(network, Perceptron):
            return PerceptronRule(network)
        return GradientDescent(network, nn.CrossEntropyLoss(label_smoothing=0.03), self.schedule)


class DigitOrNone(Probabilities):
    """The last class is "no digit". It gets an output of its own, so that the ten probabilities still sum to 1."""

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        scores = self.network(inputs)
        return self.calibrate(scores[:, :-1]), scores.softmax(dim=1)[:, -1]
