"""Teaches a network to estimate a number from a row of a table."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier_training.datasets import labelled
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit, in_batches, predict, repeated
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.trainers import row_data
from ranvier_training.trainers.row_data import LEAST_EPOCH, Standardise
from ranvier_training.trainers.trained import Serving, Trained
from ranvier_training.weights import start_from


@dataclass(frozen=True)
class RegressRows:
    description: str = field(repr=False)
    network: MLPOptions
    schedule: Schedule

    def for_run(self, run: Run) -> Self:
        if run.data is None:
            raise SetupError(
                "this recipe has no data of its own; give a table with --data, and its column with --label"
            )
        return self

    def train(self, run: Run) -> Trained:
        def as_batch(examples: list[labelled.Labelled]) -> Batch:
            return row_data.as_tensor(examples, rows.features), torch.tensor([[float(x.label)] for x in examples])

        assert run.data
        rows = row_data.own_rows(run, is_number=True)
        train_rows, held_out_rows = labelled.split(rows.examples, by_label=False)
        train, held_out = as_batch(repeated(train_rows, LEAST_EPOCH)), as_batch(held_out_rows)
        torch.manual_seed(run.seed)
        standardise, restore = Standardise(train[0], row_data.gaps_in(rows.features)), Restore(train[1])
        layers = replace(self.network, inputs=standardise.width, classes=1).build()
        network = nn.Sequential(standardise, layers, restore)
        start_from(network, run.start_from)
        learned, checked = ((standardise(x), (y - restore.mean) / restore.spread) for x, y in (train, held_out))
        schedule, keep_best = row_data.steady(self.schedule, held_out_rows)
        fit(
            layers.to(run.device),
            GradientDescent(layers, nn.functional.mse_loss, self.schedule),
            lambda: in_batches(learned, self.schedule.batch_size, shuffle=self.schedule.shuffle),
            lambda: 1 - nn.functional.mse_loss(predict(layers, checked[:1])[0], checked[1]).item(),  # about R²
            schedule,
            run,
            run.checkpoint(self, rows.features, rows.label),
            keep_best=keep_best,
        )
        source = labelled.source_of(run.data)
        manifest = Manifest(
            format=1, task="regress-rows", description=self.description, data=[source], **row_data.described(rows)
        )
        front = row_data.front_for(rows.features)
        return Trained(_Value(network.cpu()), row_data.INPUT, ("value",), [held_out], manifest, front=front)


class Restore(Standardise):
    """The network learns the target with a mean of 0 and a spread of 1. This gives it back its units."""

    def forward(self, values: Tensor) -> Tensor:
        return values * self.spread + self.mean


class _Value(Serving):
    def forward(self, rows: Tensor) -> tuple[Tensor]:
        return (self.network(rows),)
