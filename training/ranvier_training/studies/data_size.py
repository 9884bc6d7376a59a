"""A CNN is built to know that near pixels belong together. A Vision Transformer must learn it from data."""

import torch
from matplotlib.figure import Figure

from ranvier_training.fit import Run, Schedule
from ranvier_training.networks.cnn import CNNOptions
from ranvier_training.recipes import digits_vit
from ranvier_training.study import Measures, Results, Study, curves
from ranvier_training.trainers.classifier import accuracy_on, fit_classifier
from ranvier_training.trainers.classify_digits import ClassifierOptions
from ranvier_training.trainers.digit_data import plain_mnist

SIZES = (100, 1000, 10_000, 55_000)


def trial(arm: ClassifierOptions, run: Run, is_quick: bool) -> Measures:
    """Every size gets the same number of steps, and no distortion, which would be more data by another name."""
    (pixels, labels), test = plain_mnist("train"), plain_mnist("test")
    shown, tested = (64, 100) if is_quick else (55_000, None)
    schedule, errors = Schedule(epochs=1, batch_size=128, learning_rate=2e-3), []
    for size in SIZES:
        torch.manual_seed(run.seed)
        chosen = torch.randperm(len(labels))[:size][torch.arange(shown) % size]
        network = arm.build().to(run.device)
        fit_classifier(
            network, (pixels[chosen], labels[chosen]), None, schedule, run, run.checkpoint(arm, size, is_quick)
        )
        errors.append(100 - 100 * accuracy_on(network, (test[0][:tested], test[1][:tested])))
    return {f"error with {size:,}, %": error for size, error in zip(SIZES, errors, strict=True)} | {"curve": errors}


def plot(figure: Figure, results: Results) -> None:
    labels = {"xlabel": "training images", "ylabel": "MNIST test error, %", "xscale": "log", "yscale": "log"}
    curves(figure.subplots(), results, "curve", SIZES, **labels)


ARMS = {"CNN": CNNOptions(), "Vision Transformer": digits_vit.RECIPE.network}
STUDY = Study("CNN against Vision Transformer", ARMS, trial, plot, repeats=2)
