"""The sentiment models' evaluation."""

from collections.abc import Iterator
from pathlib import Path

from ranvier_training.datasets import sst
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation import text
from ranvier_training.evaluation.digits import Split
from ranvier_training.evaluation.measures import Answer, Ask, Evaluation, accuracy

SIDES = ("negative", "positive")


def sentiment_evaluations(ask: Ask, split: Split, *, has_neutral: bool) -> Iterator[Evaluation]:
    """SST-2 has no neutral sentence, so it is judged by the likelier side."""
    part: sst.Split = "dev" if split == "validation" else "test"
    sentences, answers = sst.sentences(part), []
    for sentence, result in zip(sentences, ask("classify-text", [each.input for each in sentences]), strict=True):
        shares = result["probabilities"]
        side = max(SIDES, key=shares.__getitem__)
        answers.append(Answer(sentence.label, side, shares[side] / (sum(map(shares.get, SIDES)) or 1), sentence.input))
    yield Evaluation(f"SST-2 {part}", {"accuracy": accuracy(answers)}, answers)
    if has_neutral:
        lines = Path(__file__).with_name("statements.txt").read_text(encoding="utf-8").splitlines()
        statements = [Labelled(line, "neutral") for line in lines if not line.startswith("#")]
        yield text.classify(ask, "classify-text", "synthetic: plain statements of fact", statements)
