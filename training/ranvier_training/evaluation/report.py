"""One HTML file with the scores, each class's figures, the confusion matrix and the worst mistakes."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ranvier.inputs.images import ImageFile, encode_png
from ranvier_training.evaluation.measures import Answer, Evaluation

WORST_MISTAKES = 40
MOST_CLASSES_IN_MATRIX = 60
_THUMBNAIL = (96, 96)


def write_report(path: Path, model: str, evaluations: Sequence[Evaluation]) -> None:
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    details = [_details(evaluation) for evaluation in evaluations if evaluation.answers]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        template.render(model=model, evaluations=evaluations, details=details), encoding="utf-8", errors="replace"
    )


def _details(evaluation: Evaluation) -> dict[str, Any]:
    pairs = Counter((answer.truth, answer.given) for answer in evaluation.answers)
    truths, givens = (
        Counter(answer.truth for answer in evaluation.answers),
        Counter(answer.given for answer in evaluation.answers),
    )
    classes = [
        {
            "label": label,
            "count": truths[label],
            "precision": pairs[label, label] / (givens[label] or 1),
            "recall": pairs[label, label] / truths[label],
            "f1": 2 * pairs[label, label] / (truths[label] + givens[label]),
        }
        for label in sorted(truths)
    ]
    mistakes = sorted(
        (answer for answer in evaluation.answers if answer.truth != answer.given), key=lambda a: -a.confidence
    )
    return {
        "data": evaluation.data,
        "classes": classes,
        "labels": sorted(dict((truths + givens).most_common(MOST_CLASSES_IN_MATRIX))),
        "pairs": pairs,
        "mistakes": [(answer, _picture(answer)) for answer in mistakes[:WORST_MISTAKES]],
    }


def _picture(answer: Answer) -> str | None:
    if isinstance(answer.shown, str):
        return None
    image = Image.fromarray(ImageFile(answer.shown).decode() if isinstance(answer.shown, bytes) else answer.shown)
    image.thumbnail(_THUMBNAIL)
    return base64.b64encode(encode_png(np.asarray(image))).decode()
