"""The four ways to learn word vectors, on the same text and at the same width."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure

from ranvier.predictor import Predictor
from ranvier_training.evaluation.asking import in_process
from ranvier_training.evaluation.words import vector_evaluations
from ranvier_training.export.publish import publish
from ranvier_training.fit import Run
from ranvier_training.recipes import words_cbow, words_glove, words_nnlm, words_skipgram
from ranvier_training.study import Measures, Results, Study, bars
from ranvier_training.trainers.word_vectors import LearnWordVectors


def trial(recipe: LearnWordVectors, run: Run, is_quick: bool) -> Measures:
    if is_quick:
        recipe = replace(recipe, schedule=replace(recipe.schedule, epochs=1), vocabulary=1000, paragraphs=300)
    with TemporaryDirectory() as folder:
        exported = Predictor(publish(recipe.train(run), Path(folder, "vectors"), lambda _: {}))
        return {
            evaluation.data: next(iter(evaluation.scores.values()))
            for evaluation in vector_evaluations(in_process(exported))
        }


def plot(figure: Figure, results: Results) -> None:
    figure.set_figheight(2.2)
    for axes, measure in zip(figure.subplots(1, 3, sharey=True), results["skip-gram"][0], strict=True):
        bars(axes, results, measure)


RECIPES = {  # with the epochs that take each about as long
    "language model": (words_nnlm.RECIPE, 1),
    "CBOW": (words_cbow.RECIPE, 3),
    "skip-gram": (words_skipgram.RECIPE, 3),
    "GloVe": (words_glove.RECIPE, 8),
}
ARMS = {
    name: replace(recipe, network=replace(recipe.network, width=64), schedule=replace(recipe.schedule, epochs=epochs))  # type: ignore[type-var]
    for name, (recipe, epochs) in RECIPES.items()
}
STUDY = Study("Four kinds of word vector", ARMS, trial, plot, repeats=2)
