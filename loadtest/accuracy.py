"""`make accuracy`: the default models over HTTP, and what people would use instead, on the same test data."""

import argparse
import json
import math
import subprocess
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from loadtest import drivers
from loadtest.contenders import PEERS, Contender, Library, start_library, start_peer, start_ranvier
from loadtest.environments import programs_of
from ranvier.tasks.base import Result
from ranvier_training.datasets import scans, transcribed
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation import asking, digits, reading, text
from ranvier_training.evaluation.measures import Ask, Evaluation
from ranvier_training.evaluation.words import vector_evaluations
from ranvier_training.recipes import words_skipgram
from ranvier_training.trainers.word_vectors import numbered_text

# Its own default window and negatives, for about the processor time that our recipe takes.
GENSIM = {"window": 5, "negatives": 5, "epochs": 7}


def ask_spacy(spacy: Library, tags: str, task: str, inputs: Sequence[Any]) -> list[Result]:
    tagged = spacy.ask(inputs, tags=tags, batch_size=256, is_for_accuracy=True)["tagged"]
    return [{"tokens": [{"text": word, "tag": tag, "confidence": 1} for word, tag in words]} for words in tagged]


def ask_rapidocr(rapidocr: Library, task: str, inputs: Sequence[Any]) -> list[Result]:
    """It is forgiven the spaces that it puts between digits, and its wide forms of the signs."""
    results = rapidocr.ask(inputs, batch_size=1)["results"]
    return [each | {"text": unicodedata.normalize("NFKC", each["text"]).replace(" ", "")} for each in results]


def reader_evaluations(ask: Ask, own: Path | None) -> Iterator[Evaluation]:
    yield from reading.reader_evaluations(ask, "test")
    if own:
        yield reading.read(ask, own.name, transcribed.read(own))


def ask_usual_preparation(peer: Contender, task: str, inputs: Sequence[Any]) -> list[Result]:
    return [json.loads(drivers.post(peer.url, drivers.Request("/picture", png))[0])["results"][0] for png in inputs]


def gensim_vectors() -> Ask:
    """Skip-gram with our recipe's text, vocabulary, width and subsampling. Trained once, and kept."""
    programs, options = programs_of("gensim"), words_skipgram.RECIPE.network
    file = programs.parent / "vectors.npz"
    if not file.exists():
        words, text = numbered_text(words_skipgram.RECIPE.vocabulary)
        settings = asdict(options) | GENSIM  # type: ignore[call-overload]
        command = [str(programs / "python"), str(PEERS / "gensim_peer.py"), json.dumps(settings), str(file)]
        subprocess.run(command, input=" ".join(words[number] for number in text.tolist()), text=True, check=True)
    words, vectors = np.load(file).values()
    numbers = {word: number for number, word in enumerate(words.tolist())}

    def nearest(query: dict[str, list[str]]) -> Result:
        added, taken = ([numbers[word] for word in query[side]] for side in ("positive", "negative"))
        scores = vectors @ (vectors[added].sum(axis=0) - vectors[taken].sum(axis=0))
        scores[added + taken] = -np.inf
        return {"words": [{"word": words[scores.argmax()]}]}

    def embed(word: str) -> Result:
        return {"vector": vectors[numbers[word]] if word in numbers else None}

    return lambda task, inputs: list(map(embed if task == "embed-words" else nearest, inputs))


def compare(peer: str, ours: Iterable[Evaluation], theirs: Iterable[Evaluation]) -> None:
    for our_evaluation, their_evaluation in zip(ours, theirs, strict=True):
        for metric, value in our_evaluation.scores.items():
            peers = their_evaluation.scores.get(metric, math.nan)
            print(f"| {our_evaluation.data} | {metric} | {value:.4f} | {peers:.4f} | {peer} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--numbers", type=Path, help="a folder or zip of pictures of one line, with a CSV of their texts"
    )
    numbers = parser.parse_args().numbers
    ranvier, usual = start_ranvier("ranvier"), start_peer("fastapi", "cpu")
    assert ranvier.process
    assert usual.process
    unseen = [Labelled(scan.png, str(scan.digit)) for scan in scans.read("test")]
    print("| Data | Metric | Ranvier | Peer | The peer |\n|---|---|---|---|---|")
    with ranvier.process, usual.process, start_library("spacy") as spacy, start_library("rapidocr") as rapidocr:
        asks = asking.over_http(ranvier.url, "digits-cnn"), partial(ask_usual_preparation, usual)
        scenes = [(f"synthetic: {name}", images) for name, images in digits.scene_images(unseen)]
        for data, images in [("Swiss scans, unseen writers", unseen), *scenes]:
            ours, theirs = (digits.classify(ask, data, images).scores["accuracy"] for ask in asks)
            print(f"| {data} | accuracy | {ours:.4f} | {theirs:.4f} | the same network, usual preparation |")
        readers = asking.over_http(ranvier.url, "digits-reader"), partial(ask_rapidocr, rapidocr)
        compare("RapidOCR's recogniser", *(reader_evaluations(ask, numbers) for ask in readers))
        for model, tags in (("pos-transformer", "parts-of-speech"), ("ner-transformer", "entities")):
            evaluations = (
                text.tagger_evaluations(ask, "test", of_entities=tags == "entities")
                for ask in (asking.over_http(ranvier.url, model), partial(ask_spacy, spacy, tags))
            )
            compare("spaCy `en_core_web_sm`", *evaluations)
        compare("gensim", *map(vector_evaluations, (asking.over_http(ranvier.url, "words-skipgram"), gensim_vectors())))


if __name__ == "__main__":
    main()
