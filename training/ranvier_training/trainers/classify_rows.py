"""Teaches a network to give a row of a table one label."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import nn

from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier_training.datasets import iris, labelled
from ranvier_training.datasets.features import Feature
from ranvier_training.datasets.tables import Rows
from ranvier_training.fit import Batch, Run, Schedule, predict, repeated
from ranvier_training.networks.losses import LossName
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.networks.perceptron import PerceptronOptions
from ranvier_training.trainers import row_data
from ranvier_training.trainers.classifier import fit_classifier
from ranvier_training.trainers.row_data import LEAST_EPOCH, Standardise
from ranvier_training.trainers.trained import Probabilities, Trained, fit_temperature
from ranvier_training.weights import earlier_manifest, start_from


@dataclass(frozen=True)
class ClassifyRows:
    description: str = field(repr=False)
    network: MLPOptions | PerceptronOptions
    schedule: Schedule
    loss: LossName = "cross-entropy"

    def for_run(self, run: Run) -> Self:
        if run.data is None and isinstance(self.network, MLPOptions):
            raise SetupError("this recipe has no data of its own; give a table with a column of labels with --data")
        hidden = earlier_manifest(run.start_from).options.get("network", {}).get("hidden")
        if hidden and isinstance(self.network, MLPOptions):
            return replace(self, network=replace(self.network, hidden=tuple(hidden)))
        return replace(self, description="Labels a row of a table") if run.data else self

    def train(self, run: Run) -> Trained:
        if run.data:
            rows = row_data.own_rows(run, is_number=False)
        else:
            rows = Rows(iris.read(run.seed)[0], iris.FEATURES, "species")
        labels = labelled.labels_of(rows.examples)
        parts = labelled.split(rows.examples)
        train_rows, held_out_rows = map(labelled.balanced, parts)
        schedule, keep_best = row_data.steady(self.schedule, parts[1]) if run.data else (self.schedule, True)
        train, held_out = (
            as_batch(x, rows.features, labels) for x in (repeated(train_rows, LEAST_EPOCH), held_out_rows)
        )
        torch.manual_seed(run.seed)
        standardise = Standardise(train[0], row_data.gaps_in(rows.features))
        layers = replace(self.network, inputs=standardise.width, classes=len(labels)).build()
        network = nn.Sequential(standardise, layers)
        start_from(network, run.start_from, labels)
        learned, checked = ((standardise(inputs), targets) for inputs, targets in (train, held_out))
        checkpoint = run.checkpoint(self, rows.features, rows.label) if run.data else run.checkpoint(self)
        fit_classifier(
            layers.to(run.device), learned, checked, schedule, run, checkpoint, loss=self.loss, keep_best=keep_best
        )
        manifest = Manifest(
            format=1,
            task="classify-rows",
            description=self.description,
            labels=labels,
            data=[labelled.source_of(run.data) if run.data else iris.SOURCE],
            **row_data.described(rows),
        )
        serving = Probabilities(network.cpu(), fit_temperature(predict(network, held_out[:1]), held_out[1:]))
        front = row_data.front_for(rows.features)
        return Trained(serving, row_data.INPUT, ("probabilities",), [held_out], manifest, front=front)


def as_batch(rows: list[labelled.Labelled], features: list[Feature], labels: list[str]) -> Batch:
    places = {label: place for place, label in enumerate(labels)}
    return row_data.as_tensor(rows, features), torch.tensor([places[row.label] for row in rows])
