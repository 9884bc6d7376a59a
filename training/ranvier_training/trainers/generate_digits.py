"""Teaches a generator to draw the digit that it is asked for."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from ranvier.manifest import Manifest
from ranvier_training.datasets import mnist
from ranvier_training.fit import Batch, Run, Schedule, fit, in_batches
from ranvier_training.networks.gan import Contest, GANOptions
from ranvier_training.trainers.digit_data import DIGITS, plain_mnist
from ranvier_training.trainers.trained import Serving, Trained, refuse_own_data
from ranvier_training.weights import start_from


@dataclass(frozen=True)
class GenerateDigits:
    description: str = field(repr=False)
    network: GANOptions
    schedule: Schedule

    def for_run(self, run: Run) -> Self:
        refuse_own_data(run)
        return self

    def train(self, run: Run) -> Trained:
        pixels, digits = (each.to(run.device) for each in plain_mnist("train"))
        torch.manual_seed(run.seed)
        generator = self.network.build().to(run.device)
        start_from(generator, run.start_from)

        def draw_epoch() -> list[Batch]:
            return in_batches((pixels, digits), self.schedule.batch_size, shuffle=self.schedule.shuffle)

        contest = Contest(generator, self.network, self.schedule.learning_rate)
        # Neither loss says how good the drawings are, so every epoch scores the same and the last is kept.
        fit(generator, contest, draw_epoch, lambda: 0, self.schedule, run, run.checkpoint(self))
        asked = torch.arange(len(DIGITS))
        manifest = Manifest(format=1, task="generate-digits", description=self.description, data=[mnist.SOURCE])
        return Trained(Drawing(generator), "orders", ("pixels",), [(self.network.orders(asked), asked)], manifest)


class Drawing(Serving):
    def forward(self, orders: Tensor) -> tuple[Tensor]:
        return (self.network(orders),)
