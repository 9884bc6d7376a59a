"""The perceptron on all three species of iris, two of which overlap: its last weights against their average."""

from dataclasses import replace

from matplotlib.figure import Figure

from ranvier_training.datasets import iris
from ranvier_training.fit import Run
from ranvier_training.networks.perceptron import PerceptronOptions
from ranvier_training.recipes.iris_perceptron import RECIPE
from ranvier_training.study import Measures, Results, Study, bars
from ranvier_training.trainers.classifier import accuracy_on
from ranvier_training.trainers.classify_rows import as_batch

ACCURACY = "accuracy on 30 held-out flowers, %"


def trial(network: PerceptronOptions, run: Run, is_quick: bool) -> Measures:
    trained = replace(RECIPE, network=network).train(run).network.network
    return {ACCURACY: 100 * accuracy_on(trained, as_batch(iris.read(run.seed)[1], iris.FEATURES, iris.SPECIES))}


def plot(figure: Figure, results: Results) -> None:
    figure.set_figheight(1.6)
    axes = figure.subplots()
    bars(axes, results, ACCURACY)
    axes.set_xlim(80, 100)


ARMS = {"averaged weights": RECIPE.network, "last weights": PerceptronOptions(averaged=False)}
STUDY = Study("The perceptron on three irises", ARMS, trial, plot, repeats=50)
