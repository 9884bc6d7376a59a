"""A model's answers on one set of examples, and the measures taken from them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ranvier.tasks.base import Result

type Ask = Callable[[str, Sequence[Any]], list[Result]]  # a task and its inputs, to their results

NO_ANSWER = "(none)"


class Answer(NamedTuple):
    truth: str
    given: str
    confidence: float
    shown: Any  # in the report: an image file's bytes, pixels, or a text
    place: str = ""


@dataclass(frozen=True)
class Evaluation:
    data: str
    scores: dict[str, float]  # by metric; shares run from 0 to 1
    answers: Sequence[Answer] = field(default=(), repr=False)
    has_classes: bool = True  # as opposed to free texts, of which a confusion matrix says nothing


def accuracy(answers: Sequence[Answer]) -> float:
    return sum(answer.truth == answer.given for answer in answers) / len(answers)


def with_recalls(evaluation: Evaluation) -> Evaluation:
    """Accuracy alone flatters a model that never finds a rare class."""
    counts = Counter(answer.truth for answer in evaluation.answers)
    found = Counter(answer.truth for answer in evaluation.answers if answer.truth == answer.given)
    scores = {"accuracy of always guessing the commonest": max(counts.values()) / counts.total()}
    scores |= {f"recall of {label}": found[label] / counts[label] for label in sorted(counts)}
    return replace(evaluation, scores=evaluation.scores | scores)


def calibration_error(answers: Sequence[Answer], bins: int = 15) -> float:
    """The gap between confidence and accuracy, averaged over bins of confidence."""
    confidence = np.array([answer.confidence for answer in answers])
    surplus = confidence - [answer.truth == answer.given for answer in answers]
    return float(np.abs(np.bincount((confidence * bins).astype(int).clip(max=bins - 1), surplus)).sum() / len(answers))


def f1(expected: set[Any], found: set[Any]) -> float:
    return 2 * len(expected & found) / (len(expected) + len(found)) if expected or found else 1.0
