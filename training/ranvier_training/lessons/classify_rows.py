"""Teaches a network to give a row of measurements one label."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier_training.datasets import labelled, tables
from ranvier_training.fit import Batch, GradientDescent, Run, Schedule, fit, predict, repeated
from ranvier_training.lessons.digit_data import in_batches
from ranvier_training.lessons.trained import (
    Probabilities,
    Trained,
    accuracy,
    earlier_manifest,
    fit_temperature,
    has_labels,
)
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.weights import start_from

LEAST_EPOCH = 1000  # rows


@dataclass(frozen=True)
class ClassifyRows:
    description: str = field(repr=False)
    network: MLPOptions
    schedule: Schedule

    def for_run(self, run: Run) -> Self:
        return self

    def train(self, run: Run) -> Trained:
        if run.data is None:
            raise SetupError("this recipe has no data of its own; give a CSV of numbers and labels with --data")
        rows, columns = tables.read_rows(run.data, earlier_manifest(run.start_from).columns)
        labels = labelled.labels_of(rows)
        train_rows, held_out_rows = labelled.split(rows)
        train, held_out = _stack(repeated(train_rows, LEAST_EPOCH), labels), _stack(held_out_rows, labels)
        torch.manual_seed(run.seed)
        layers = replace(self.network, inputs=train[0].size(1), classes=len(labels)).build()
        network = nn.Sequential(Standardise(train[0]), layers).to(run.device)
        start_from(network, run.start_from, same_labels=has_labels(run.start_from, labels))

        def draw_epoch() -> list[Batch]:
            return in_batches(train, self.schedule.batch_size, shuffle=True)

        def scores() -> list[Tensor]:
            return predict(network, held_out[:1])

        learner = GradientDescent(network, nn.CrossEntropyLoss(), self.schedule)
        fit(
            network,
            learner,
            draw_epoch,
            lambda: accuracy(scores(), held_out[1:]),
            self.schedule,
            run,
            run.checkpoint(self),
        )
        manifest = Manifest(
            format=1,
            task="classify-rows",
            description=self.description,
            labels=labels,
            columns=columns,
            data=[labelled.source_of(run.data)],
        )
        serving = Probabilities(network, fit_temperature(scores(), held_out[1:]))
        return Trained(serving, "rows", ("probabilities",), [held_out], manifest, accuracy)


class Standardise(nn.Module):
    """Gives every column a mean of 0 and a spread of 1, inside the graph, so that callers send raw measurements."""

    mean: Tensor
    spread: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        spread = rows.std(dim=0)
        self.register_buffer("mean", rows.mean(dim=0))
        self.register_buffer("spread", torch.where(spread > 0, spread, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread


def _stack(rows: list[labelled.Labelled], labels: list[str]) -> Batch:
    return torch.tensor([row.input for row in rows]), torch.tensor([labels.index(row.label) for row in rows])
