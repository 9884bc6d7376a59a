"""`make accuracy`: the default models over HTTP, and what people would use instead, on the same test data."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from loadtest import drivers
from loadtest.contenders import PEERS, Contender, Spacy, start_peer, start_ranvier, start_spacy
from loadtest.environments import programs_of
from ranvier.tasks.base import Result
from ranvier_training.datasets import scans
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation import asking, digits, text
from ranvier_training.evaluation.measures import Ask, Evaluation
from ranvier_training.evaluation.words import vector_evaluations
from ranvier_training.recipes import words_skipgram
from ranvier_training.trainers.word_vectors import numbered_text

# Its own default window and negatives, for about the processor time that our recipe takes.
GENSIM = {"window": 5, "negatives": 5, "epochs": 7}


def ask_spacy(spacy: Spacy, tags: str, task: str, inputs: Sequence[Any]) -> list[Result]:
    tagged = spacy.ask(tags, inputs, is_for_accuracy=True)["tagged"]
    return [{"tokens": [{"text": word, "tag": tag, "confidence": 1} for word, tag in words]} for words in tagged]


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
            print(
                f"| {our_evaluation.data} | {metric} | {value:.4f} | {their_evaluation.scores[metric]:.4f} | {peer} |"
            )


def main() -> None:
    ranvier, usual = start_ranvier("ranvier"), start_peer("fastapi", "cpu")
    assert ranvier.process
    assert usual.process
    unseen = [Labelled(scan.png, str(scan.digit)) for scan in scans.read("test")]
    print("| Data | Metric | Ranvier | Peer | The peer |\n|---|---|---|---|---|")
    with ranvier.process, usual.process, start_spacy() as spacy:
        asks = asking.over_http(ranvier.url, "digits-cnn"), partial(ask_usual_preparation, usual)
        scenes = [(f"synthetic: {name}", images) for name, images in digits.scene_images(unseen)]
        for data, images in [("Swiss scans, unseen writers", unseen), *scenes]:
            ours, theirs = (digits.classify(ask, data, images).scores["accuracy"] for ask in asks)
            print(f"| {data} | accuracy | {ours:.4f} | {theirs:.4f} | the same network, usual preparation |")
        for model, tags in (("pos-transformer", "parts-of-speech"), ("ner-transformer", "entities")):
            evaluations = (
                text.tagger_evaluations(ask, "test", of_entities=tags == "entities")
                for ask in (asking.over_http(ranvier.url, model), partial(ask_spacy, spacy, tags))
            )
            compare("spaCy `en_core_web_sm`", *evaluations)
        compare("gensim", *map(vector_evaluations, (asking.over_http(ranvier.url, "words-skipgram"), gensim_vectors())))


if __name__ == "__main__":
    main()
