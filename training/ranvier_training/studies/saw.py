""" "I saw a saw": what a tagger must see of a sentence to give one word two tags."""

from collections import Counter, defaultdict
from dataclasses import replace

import torch
from matplotlib.figure import Figure

from ranvier.inputs.features import WordFeatures
from ranvier_training.datasets import treebank
from ranvier_training.fit import Run, Schedule, predict
from ranvier_training.networks.rnn import RecurrentTaggerOptions
from ranvier_training.networks.transformer import TransformerOptions
from ranvier_training.networks.window import WindowOptions
from ranvier_training.study import Measures, Results, Study, bars
from ranvier_training.trainers.tag_words import as_examples
from ranvier_training.trainers.tagger import Noise, TaggerOptions, fit_tagger
from ranvier_training.trainers.word_data import in_batches, learn_subwords, stack_features

ALL, AMBIGUOUS = "accuracy, %", "on ambiguous words, %"


def trial(arm: TaggerOptions, run: Run, is_quick: bool) -> Measures:
    train, held_out, test = (
        treebank.parts_of_speech(split)[: 40 if is_quick else None] for split in ("train", "dev", "test")
    )
    tags = sorted({"VERB", "NOUN"}.union(*(sentence.tags for sentence in train)))
    features = WordFeatures(learn_subwords(word for sentence in train for word in sentence.words))
    network = arm.build(features.id_count, len(tags)).to(run.device)
    schedule = Schedule(epochs=1 if is_quick else 4, batch_size=800, learning_rate=8e-3)
    validation = in_batches(as_examples(held_out, tags), features, 800, step=8)
    fit_tagger(
        network, features, as_examples(train, tags), validation, Noise(), schedule, run, run.checkpoint(arm, is_quick)
    )

    def tag(words: list[str]) -> list[str]:
        return [tags[best] for best in predict(network, [stack_features([words], features)])[0][0].argmax(dim=1)]

    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in train:
        for word, truth in zip(sentence.words, sentence.tags, strict=True):
            seen[word.lower()][truth] += 1
    ambiguous = {word for word, counts in seen.items() if max(counts.values()) < 0.9 * counts.total()}
    answers = [each for s in test for each in zip(s.words, s.tags, tag(s.words), strict=True)]
    right = torch.tensor([truth == given for _, truth, given in answers]).float()
    saws = tag(["I", "saw", "a", "saw"])[1::2]
    return {
        ALL: 100 * right.mean().item(),
        AMBIGUOUS: 100 * right[[word.lower() in ambiguous for word, _, _ in answers]].mean().item(),
        'the two "saw"s differ, %': 100 * (saws[0] != saws[1]),
        "verb, then noun, %": 100 * (saws == ["VERB", "NOUN"]),
    }


def plot(figure: Figure, results: Results) -> None:
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), (ALL, AMBIGUOUS), strict=True):
        bars(axes, results, measure)
        axes.set_xlim(50, 100)


UNORDERED = TransformerOptions(
    embedding=64, width=64, heads=4, depth=2, feed_forward=128, positions="none", distances=False
)
ARMS = {
    "each word alone": WindowOptions(reach=0, embedding=64),
    "window of three words": WindowOptions(reach=1, embedding=64),
    "bidirectional LSTM": RecurrentTaggerOptions("lstm", hidden=64, bidirectional=True, embedding=64),
    "self-attention, no positions": UNORDERED,
    "self-attention, sinusoidal positions": replace(UNORDERED, positions="sinusoidal"),
    "self-attention, learned positions": replace(UNORDERED, positions="learned"),
    "self-attention, bias by distance": replace(UNORDERED, distances=True),
}
STUDY = Study("I saw a saw", ARMS, trial, plot, repeats=2)
