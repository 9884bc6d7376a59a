"""Choices in training one small MLP on MNIST: optimiser, activation, when to update, and remedies for overfitting."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from matplotlib.figure import Figure

from ranvier_training.fit import Run, Schedule
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.study import Measures, Results, Study, curves, starting
from ranvier_training.trainers.classifier import accuracy_on, fit_classifier
from ranvier_training.trainers.digit_data import plain_mnist

SGD = Schedule(epochs=8, batch_size=32, learning_rate=0.1, weight_decay=0, optimiser="sgd", clip=0)
LONG = Schedule(epochs=100, batch_size=50, learning_rate=2e-3, weight_decay=0, patience=100)
DEEP = MLPOptions(hidden=(128, 128, 128))


@dataclass(frozen=True)
class Arm:
    network: MLPOptions = DEEP
    schedule: Schedule = SGD
    examples: int = 10_000
    wrong_labels: float = 0  # the share that are drawn at random
    keeps_best: bool = False  # early stopping: the weights of the best epoch on validation data, not the last


def trial(arm: Arm, run: Run, is_quick: bool) -> Measures:
    schedule, examples = (replace(arm.schedule, epochs=2), 50) if is_quick else (arm.schedule, arm.examples)
    pixels, labels = (each[:examples] for each in plain_mnist("train"))
    labels = torch.where(torch.rand(examples) < arm.wrong_labels, torch.randint(10, (examples,)), labels)
    network = arm.network.build().to(run.device)
    checkpoint, validation = run.checkpoint(arm, is_quick), plain_mnist("validation")
    scores = fit_classifier(network, (pixels, labels), validation, schedule, run, checkpoint, keep_best=arm.keeps_best)
    return {
        "training accuracy, %": 100 * accuracy_on(network, (pixels, labels)),
        "test accuracy, %": 100 * accuracy_on(network, plain_mnist("test")),
        "validation": [100 * score for score in scores],
    }


def plot(figure: Figure, results: Results) -> None:
    for axes, group in zip(figure.subplots(1, 4), ("optimiser", "activation", "update", "overfitting"), strict=True):
        curves(axes, starting(results, f"{group}: "), "validation", title=group, xlabel="epoch")
    figure.supylabel("validation accuracy, %", fontsize="medium")


RATES: dict[Any, float] = {"sgd": 0.1, "momentum": 0.03, "adagrad": 0.03, "rmsprop": 0.002, "adam": 0.003}
UPDATES = {"per sample": (1, 0.01), "every 32": (32, 0.1), "once an epoch": (10_000, 0.5)}
NOISY = Arm(schedule=LONG, examples=2000, wrong_labels=0.3)
ARMS = {
    **{
        f"optimiser: {name}": Arm(schedule=replace(SGD, optimiser=name, learning_rate=rate))
        for name, rate in RATES.items()
    },
    **{
        f"activation: {name}": Arm(replace(DEEP, activation=name))
        for name in ("sigmoid", "tanh", "relu", "leaky-relu", "prelu")
    },
    **{
        f"update: {name}": Arm(schedule=replace(SGD, batch_size=size, learning_rate=rate))
        for name, (size, rate) in UPDATES.items()
    },
    "overfitting: no remedy": NOISY,
    "overfitting: dropout": replace(NOISY, network=replace(DEEP, dropout=0.6)),
    "overfitting: weight decay": replace(NOISY, schedule=replace(LONG, weight_decay=5)),
    "overfitting: early stopping": replace(NOISY, keeps_best=True),
}
STUDY = Study("Optimisers, activations, updates and overfitting", ARMS, trial, plot)
