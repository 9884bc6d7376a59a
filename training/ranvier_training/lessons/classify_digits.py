"""Teaches a network to name the digit in an image."""

from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import nn

from ranvier.manifest import Manifest
from ranvier_training.fit import Batch, GradientDescent, Learner, Run, Schedule, fit, predict
from ranvier_training.lessons.digit_data import distort, in_batches, load_digits
from ranvier_training.lessons.trained import Probabilities, Trained, accuracy, fit_temperature
from ranvier_training.networks.perceptron import Perceptron, PerceptronRule


class ClassifierOptions(Protocol):
    def build(self) -> nn.Module: ...


@dataclass(frozen=True)
class ClassifyDigits:
    description: str = field(repr=False)
    network: ClassifierOptions
    schedule: Schedule
    distortion: float = 1.0
    with_scans: bool = True
    generated: int = 0

    def train(self, run: Run) -> Trained:
        data = load_digits(with_scans=self.with_scans, generated=self.generated)
        validation = in_batches(data.validation, 500)
        pixels, labels = zip(*validation, strict=True)
        torch.manual_seed(run.seed)
        network = self.network.build().to(run.device)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):  # convolution and pooling run several times faster in this layout
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)

        def draw_epoch() -> list[Batch]:
            batches = in_batches(data.train, self.schedule.batch_size, shuffle=True)
            return [(distort(x, self.distortion), y) for x, y in batches] if self.distortion else batches

        def validate() -> float:
            return accuracy(predict(network, pixels), labels)

        fit(network, self._learner(network), draw_epoch, validate, self.schedule, run, run.checkpoint(self))
        return Trained(
            Probabilities(network, fit_temperature(predict(network, pixels), labels)),
            input_name="pixels",
            output_names=("probabilities",),
            validation=validation,
            accuracy=accuracy,
            manifest=Manifest(
                format=1,
                task="classify-digits",
                description=self.description,
                labels=list("0123456789"),
                preparation="mnist-28x28",
                data=data.sources,
            ),
        )

    def _learner(self, network: nn.Module) -> Learner:
        if isinstance(network, Perceptron):
            return PerceptronRule(network)
        return GradientDescent(network, nn.CrossEntropyLoss(label_smoothing=0.03), self.schedule)
