"""The bundled models on the full test sets, through the HTTP routes. These need RANVIER_DATA_DIR."""

import os

import pytest

import ranvier
from ranvier_training.datasets import parallel
from ranvier_training.evaluation import asking, scoring
from support.servers import Server

EWT = "UD English-EWT test"
WIDE = "synthetic: those scans, wide"  # up to three times, which changes the digit and not only its paper
FACTS_RIGHT = "synthetic: sentences with numbers, dates and names (test)", "share right"
ENGLISH_REFUSED = "Tatoeba test, the English side", "share refused"
NEUTRAL = "synthetic: plain statements of fact", "accuracy"
NAMES = "synthetic: well-known names with no hint around them"
AT_LEAST = {
    "digits-perceptron": {("MNIST test", "accuracy"): 0.92},
    "digits-mlp": {("MNIST test", "accuracy"): 0.983},
    "digits-rnn": {("MNIST test", "accuracy"): 0.988},
    "digits-cnn": {
        ("MNIST test", "accuracy"): 0.995,
        ("Swiss scans, unseen writers (test)", "accuracy"): 0.98,
        (WIDE, "accuracy"): 0.95,
        **{(f"synthetic: {kind}", "share called no digit"): 0.9 for kind in ("noise", "scribbles", "letters")},
    },
    "digits-reader": {  # these guard what it reaches; only dates meet the target of 0.9
        ("synthetic: lines of five scans by unseen writers, shaded", "exactly right"): 0.89,
        ("synthetic: dates, by unseen writers", "exactly right"): 0.9,
        **{
            (f"synthetic: {kind}, by unseen writers", "exactly right"): 0.85
            for kind in ("decimals", "negative numbers", "touching digits")
        },
    },
    "digits-lenet5": {("MNIST test", "accuracy"): 0.991},
    "digits-resnet": {("MNIST test", "accuracy"): 0.996},
    "digits-vit": {("MNIST test", "accuracy"): 0.99},
    "digits-ae": {},
    "digits-conv-ae": {},
    "digits-gan": {
        ("5,000 drawings", "share that digits-cnn reads as asked"): 0.95,
        ("5,000 drawings", "variety, beside MNIST's"): 0.8,
    },
    "iris-perceptron": {},  # its target is a mean over seeds, in test_studies.py
    "sentiment-tfidf": {("SST-2 test", "accuracy"): 0.81, NEUTRAL: 0.8},
    "sentiment-rnn": {("SST-2 test", "accuracy"): 0.84, NEUTRAL: 0.8},
    "sentiment-transformer": {("SST-2 test", "accuracy"): 0.88, NEUTRAL: 0.8},
    "words-skipgram": {("WordSim-353", "rank correlation"): 0.65, ("Analogies", "accuracy"): 0.35},
    **{f"words-{kind}": {} for kind in ("cbow", "glove", "nnlm")},
    "fr-en-rnn": {("Tatoeba test", "BLEU"): 0.527, FACTS_RIGHT: 0.98, ENGLISH_REFUSED: 0.98},  # the aim is 0.99
    "fr-en-transformer": {("Tatoeba test", "BLEU"): 0.55, FACTS_RIGHT: 0.99, ENGLISH_REFUSED: 0.98},
    "pos-rnn": {(f"{EWT}, gold tokens", "accuracy"): 0.945},
    "pos-transformer": {(f"{EWT}, gold tokens", "accuracy"): 0.963, (f"{EWT}, raw text", "word F1"): 0.985},
    "ner-transformer": {
        ("Universal NER English-EWT test, gold tokens", "span F1"): 0.78,
        (NAMES, "share of companies found"): 0.85,
        (NAMES, "share of people found"): 0.9,
    },
}
AT_MOST = {
    "digits-conv-ae": {
        ("MNIST test", "mean squared error"): 0.005,
        ("MNIST test with Gaussian noise of 0.3, against the clean image", "mean squared error"): 0.01,
    },
    "digits-ae": {("MNIST test", "mean squared error"): 0.006},
    "digits-cnn": {("MNIST test", "calibration error"): 0.02, ("MNIST test", "share called no digit"): 0.003},
}

pytestmark = pytest.mark.skipif(not os.environ.get("RANVIER_DATA_DIR"), reason="needs RANVIER_DATA_DIR")


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.mark.parametrize("name", AT_LEAST)
def test_a_model_meets_its_targets_and_its_manifest_is_true(server, name):
    model = ranvier.load(name)
    evaluations = scoring.on_public_data(model, asking.over_http(server.url, name), "test")
    scores = {
        (evaluation.data, metric): value for evaluation in evaluations for metric, value in evaluation.scores.items()
    }
    assert scores == pytest.approx(
        {(score.data, score.metric): score.value for score in model.model.manifest.scores}, abs=0.005
    )
    assert {key: scores[key] for key, least in AT_LEAST[name].items() if scores[key] < least} == {}
    assert {key: scores[key] for key, most in AT_MOST.get(name, {}).items() if scores[key] > most} == {}
    scenes = [
        value for (data, _), value in scores.items() if data.startswith("synthetic: those scans") and data != WIDE
    ]
    assert all(value > scenes[0] - 0.02 for value in scenes)


def test_no_held_out_sentence_is_among_the_translators_training_data():
    train, *held_out = (
        {parallel.bare(side) for pair in pairs for side in pair}
        for pairs in map(parallel.tatoeba().get, ("train", "validation", "test"))
    )
    assert [len(sentences & train) for sentences in held_out] == [0, 0]
