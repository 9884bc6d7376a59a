"""Teaches a network to give a row of measurements one label."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier_training.datasets import iris, labelled, tables
from ranvier_training.fit import Batch, Run, Schedule, predict, repeated
from ranvier_training.networks.losses import LossName
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.networks.perceptron import PerceptronOptions
from ranvier_training.trainers.classifier import fit_classifier
from ranvier_training.trainers.trained import Probabilities, Trained, accuracy, fit_temperature
from ranvier_training.weights import earlier_manifest, start_from

LEAST_EPOCH = 1000  # rows


@dataclass(frozen=True)
class ClassifyRows:
    description: str = field(repr=False)
    network: MLPOptions | PerceptronOptions
    schedule: Schedule
    loss: LossName = "cross-entropy"

    def for_run(self, run: Run) -> Self:
        if run.data is None and isinstance(self.network, MLPOptions):
            raise SetupError("this recipe has no data of its own; give a CSV of numbers and labels with --data")
        return replace(self, description="Labels a row of numbers") if run.data else self

    def train(self, run: Run) -> Trained:
        if run.data:
            rows, columns = tables.read_rows(run.data, earlier_manifest(run.start_from).columns)
        else:
            rows, columns = iris.read(run.seed)[0], iris.COLUMNS
        labels = labelled.labels_of(rows)
        train_rows, held_out_rows = labelled.split(rows)
        train, held_out = as_batch(repeated(train_rows, LEAST_EPOCH), labels), as_batch(held_out_rows, labels)
        torch.manual_seed(run.seed)
        standardise, layers = (
            Standardise(train[0]),
            replace(self.network, inputs=train[0].size(1), classes=len(labels)).build(),
        )
        network = nn.Sequential(standardise, layers)
        start_from(network, run.start_from, labels)
        standardised = [(standardise(inputs), targets) for inputs, targets in (train, held_out)]
        fit_classifier(
            layers.to(run.device),
            standardised[0],
            standardised[1],
            self.schedule,
            run,
            run.checkpoint(self),
            loss=self.loss,
        )
        manifest = Manifest(
            format=1,
            task="classify-rows",
            description=self.description,
            labels=labels,
            columns=columns,
            data=[labelled.source_of(run.data) if run.data else iris.SOURCE],
        )
        serving = Probabilities(network.cpu(), fit_temperature(predict(network, held_out[:1]), held_out[1:]))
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


def as_batch(rows: list[labelled.Labelled], labels: list[str]) -> Batch:
    return torch.tensor([row.input for row in rows]), torch.tensor([labels.index(row.label) for row in rows])
