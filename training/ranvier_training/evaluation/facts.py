"""Whether a translator keeps facts: generated sentences, each with what its translation must hold."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from ranvier_training.datasets.parallel import Split
from ranvier_training.evaluation.measures import Answer, Ask, Evaluation
from ranvier_training.synthetic.templates import Templates, capitalised

SENTENCES = 1000


def sentences(split: Split) -> Iterator[tuple[str, list[str]]]:
    """French, and the patterns that must all be in the English."""
    templates, chance = Templates(Path(__file__).with_name("facts.txt")), random.Random(0)
    limits = {"digit": (1, 9), "day": (2, 28), "hour": (6, 22), "tens": (10, 59), "hundreds": (100, 999)}
    for _ in range(SENTENCES):
        french, wanted = templates.draw(split, chance, lambda name: str(chance.randint(*limits[name])))
        yield capitalised(french), wanted.split(" + ")


def evaluation(ask: Ask, split: Split) -> Evaluation:
    french, wanted = zip(*sentences(split), strict=True)
    answers = []
    for sentence, patterns, result in zip(french, wanted, ask("translate", french), strict=True):
        english = result.get("text", "")
        is_right = all(re.search(rf"(?<![\d.,])(?:{each})(?![.,]?\d)", english, re.IGNORECASE) for each in patterns)
        verdict = "refused" if "error" in result else "right" if is_right else "wrong"
        answers.append(Answer("right", verdict, result.get("confidence") or 0, f"{sentence} → {english}"))
    verdicts = [answer.given for answer in answers]
    scores = {f"share {verdict}": verdicts.count(verdict) / len(verdicts) for verdict in ("right", "refused", "wrong")}
    return Evaluation(f"synthetic: sentences with numbers, dates and names ({split})", scores, answers)
