"""Evaluations of the models of text and of rows."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from ranvier.errors import SetupError
from ranvier.tasks.entities import entity_spans, is_iob2
from ranvier_training.datasets import treebank
from ranvier_training.datasets.columns import Sentence
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation.digits import Split
from ranvier_training.evaluation.measures import NO_ANSWER, Answer, Ask, Evaluation, accuracy, f1

_SHOWN_WORDS = 6  # on each side of a mistake


def classify(ask: Ask, task: str, data: str, examples: Sequence[Labelled]) -> Evaluation:
    answers = [
        Answer(
            example.label,
            result.get("label", NO_ANSWER),
            result.get("confidence") or 0,
            str(example.input),
            example.place,
        )
        for example, result in zip(examples, ask(task, [example.input for example in examples]), strict=True)
    ]
    return Evaluation(data, {"accuracy": accuracy(answers)}, answers)


def regress(ask: Ask, data: str, examples: Sequence[Labelled]) -> Evaluation:
    results = ask("regress-rows", [example.input for example in examples])
    for example, result in zip(examples, results, strict=True):
        if not isinstance(result.get("value"), int | float):
            raise SetupError(f"{example.place}: {result.get('error', 'the model gives several values')}")
    truths = np.array([float(example.label) for example in examples])
    errors, deviations = np.array([result["value"] for result in results]) - truths, truths - truths.mean()
    scores = {
        "R²": 1 - np.sum(errors**2) / (np.sum(deviations**2) or 1),
        "mean absolute error": np.abs(errors).mean(),
        "mean absolute error of always guessing the mean": np.abs(deviations).mean(),
    }
    return Evaluation(data, {metric: float(value) for metric, value in scores.items()})


def tag(ask: Ask, data: str, sentences: Sequence[Sentence]) -> Evaluation:
    """On the words as the data has split them."""
    results = ask("tag", [sentence.words for sentence in sentences])
    answers = [
        Answer(truth, token["tag"], token["confidence"], _in_context(sentence.words, index), f"sentence {number}")
        for number, (sentence, result) in enumerate(zip(sentences, results, strict=True), start=1)
        for index, (truth, token) in enumerate(zip(sentence.tags, result["tokens"], strict=True))
    ]
    if not is_iob2([tag for answer in answers for tag in (answer.truth, answer.given)]):
        return Evaluation(data, {"accuracy": accuracy(answers)}, answers)
    given = [[token["tag"] for token in result["tokens"]] for result in results]
    return Evaluation(data, {"span F1": span_f1([sentence.tags for sentence in sentences], given)}, answers)


def span_f1(*taggings: Sequence[Sequence[str]]) -> float:
    return f1(*({(n, span) for n, tags in enumerate(tagging) for span in entity_spans(tags)} for tagging in taggings))


def tagger_evaluations(ask: Ask, split: Split, *, of_entities: bool) -> Iterator[Evaluation]:
    part: treebank.Split = "dev" if split == "validation" else "test"
    if of_entities:
        yield tag(ask, f"Universal NER English-EWT {part}, gold tokens", treebank.entities(part))
        return
    sentences = treebank.parts_of_speech(part)
    yield tag(ask, f"UD English-EWT {part}, gold tokens", sentences)
    results = ask("tag", [sentence.text for sentence in sentences])
    found = [[(token["text"], token["tag"]) for token in result["tokens"]] for result in results]
    yield Evaluation(f"UD English-EWT {part}, raw text", raw_text_scores(sentences, found))


def raw_text_scores(sentences: Sequence[Sentence], found: Sequence[Sequence[tuple[str, str]]]) -> dict[str, float]:
    """A word is placed by the characters before it, spaces aside, as in the CoNLL 2018 evaluation."""

    def placed(tagged: Sequence[Sequence[tuple[str, str]]]) -> set[tuple[int, tuple[int, int], str]]:
        return {
            (number, span, tag)
            for number, words in enumerate(tagged)
            for span, (_, tag) in zip(
                pairwise(accumulate((len("".join(word.split())) for word, _ in words), initial=0)), words, strict=True
            )
        }

    expected, given = placed([list(zip(s.words, s.tags, strict=True)) for s in sentences]), placed(found)
    return {"word F1": f1({each[:2] for each in expected}, {each[:2] for each in given}), "tag F1": f1(expected, given)}


def _in_context(words: list[str], index: int) -> str:
    before, after = words[max(0, index - _SHOWN_WORDS) : index], words[index + 1 : index + 1 + _SHOWN_WORDS]
    return " ".join([*before, f"[{words[index]}]", *after])
