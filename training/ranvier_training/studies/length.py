"""Translation by the length of the source, with attention and without. Multi30k has the long sentences for it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from matplotlib.figure import Figure
from tokenizers import Tokenizer

from ranvier.inputs.subwords import numbered
from ranvier_training.datasets import parallel
from ranvier_training.evaluation.translation import bleu
from ranvier_training.fit import Run, Schedule
from ranvier_training.networks.beam_search import search
from ranvier_training.networks.rnn_translator import RecurrentTranslatorOptions
from ranvier_training.networks.translator import Translator
from ranvier_training.study import Measures, Results, Study, curves
from ranvier_training.trainers.translate import Translate, learn_subwords, search_in_batches

BOUNDS = (0, 10, 15, 20, 99)  # French words
BANDS = ("up to 10 words", "11 to 15", "16 to 20", "over 20")
SHOWN = "Un homme en chemise bleue joue avec un petit chien noir dans la neige."


def trial(arm: RecurrentTranslatorOptions, run: Run, is_quick: bool) -> Measures:
    train, held_out, test = (parallel.multi30k(split) for split in ("train", "validation", "test"))
    recipe = Translate("", arm, Schedule(epochs=6, batch_size=1200, learning_rate=6e-3), subwords=3000)
    if is_quick:
        train, held_out = train[:60], held_out[:10]
        recipe = replace(recipe, network=replace(arm, width=16), schedule=Schedule(1), subwords=400)
    tokenizer = learn_subwords(train, recipe.subwords)
    network = recipe.learn(train, held_out, tokenizer, run)

    bands = [
        [pair for pair in test if low < len(pair.french.split()) <= high][: 1 if is_quick else None]
        for low, high in pairwise(BOUNDS)
    ]
    found = [_translate(network, tokenizer, [pair.french for pair in band], run) for band in bands]
    scores = [100 * bleu(own, [pair.english for pair in band]) for own, band in zip(found, bands, strict=True)]
    source = numbered(tokenizer, SHOWN)
    subwords, weights, _ = search(network, torch.tensor([source], device=run.device), 4)
    read, written = ([tokenizer.decode([number]) for number in ids] for ids in (source, subwords[0].tolist()))
    by_band = {f"BLEU, {band}": score for band, score in zip(BANDS, scores, strict=True)}
    return by_band | {"curve": scores, "alignment": [read, written, weights[0].tolist()]}


def _translate(network: Translator, tokenizer: Tokenizer, sentences: Sequence[str], run: Run) -> list[str]:
    sources = [numbered(tokenizer, sentence) for sentence in sentences]
    found = search_in_batches(
        sources, lambda batch: search(network, torch.tensor(batch, device=run.device), 4)[0], 4000
    )
    return [text.strip() for text in tokenizer.decode_batch(found)]


def plot(figure: Figure, results: Results) -> None:
    figure.set_figheight(4.6)
    scores, picture = figure.subplots(1, 2)
    curves(scores, results, "curve", BANDS, ylabel="BLEU")
    read, written, weights = results["additive attention"][0]["alignment"]
    picture.imshow(weights, cmap="Blues")
    picture.set_xticks(range(len(read)), read, rotation=90)
    picture.set_yticks(range(len(written)), ["".join(filter(str.isprintable, subword)) for subword in written])


ARMS = {
    "no attention": RecurrentTranslatorOptions(width=128, depth=1, attention="none", dropout=0),
    "additive attention": RecurrentTranslatorOptions(width=128, depth=1, attention="additive", dropout=0),
}
STUDY = Study("Attention and long sentences", ARMS, trial, plot, repeats=2)
