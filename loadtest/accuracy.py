"""`make accuracy`: the default models over HTTP, and what people would use instead, on the same test data."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from loadtest import drivers
from loadtest.contenders import Contender, Spacy, start_peer, start_ranvier, start_spacy
from ranvier.tasks.base import Result
from ranvier_training.datasets import scans
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation import asking, digits, text


def ask_spacy(spacy: Spacy, tags: str, task: str, inputs: Sequence[Any]) -> list[Result]:
    tagged = spacy.ask(tags, inputs, is_for_accuracy=True)["tagged"]
    return [{"tokens": [{"text": word, "tag": tag, "confidence": 1} for word, tag in words]} for words in tagged]


def ask_usual_preparation(peer: Contender, task: str, inputs: Sequence[Any]) -> list[Result]:
    return [json.loads(drivers.post(peer.url, drivers.Request("/picture", png))[0])["results"][0] for png in inputs]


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
            exams = (
                text.tagger_exams(ask, "test", of_entities=tags == "entities")
                for ask in (asking.over_http(ranvier.url, model), partial(ask_spacy, spacy, tags))
            )
            for our_exam, their_exam in zip(*exams, strict=True):
                for metric, value in our_exam.scores.items():
                    figures = f"{value:.4f} | {their_exam.scores[metric]:.4f}"
                    print(f"| {our_exam.data} | {metric} | {figures} | spaCy `en_core_web_sm` |")


if __name__ == "__main__":
    main()
