"""One HTML file with the scores, each class's figures, the confusion matrix and the worst mistakes."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ranvier.errors import RanvierError
from ranvier.inputs.images import DIGIT_SIDE, ImageFile, encode_png
from ranvier.settings import load_settings
from ranvier_training.evaluation.measures import Answer, Evaluation

WORST_MISTAKES = 40
MOST_CLASSES_IN_MATRIX = 60
_THUMBNAIL = (480, 96)


def write_report(path: Path, model: str, evaluations: Sequence[Evaluation]) -> None:
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    details = [_details(evaluation) for evaluation in evaluations if evaluation.answers]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        template.render(model=model, evaluations=evaluations, details=details), encoding="utf-8", errors="replace"
    )


def _details(evaluation: Evaluation) -> dict[str, Any]:
    mistakes = sorted((each for each in evaluation.answers if each.truth != each.given), key=lambda a: -a.confidence)
    shown = [(answer, _picture(answer)) for answer in mistakes[:WORST_MISTAKES]]
    return {"data": evaluation.data, "mistakes": shown} | (_by_class(evaluation) if evaluation.has_classes else {})


def _by_class(evaluation: Evaluation) -> dict[str, Any]:
    pairs = Counter((answer.truth, answer.given) for answer in evaluation.answers)
    truths = Counter(answer.truth for answer in evaluation.answers)
    givens = Counter(answer.given for answer in evaluation.answers)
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
    labels = sorted(dict((truths + givens).most_common(MOST_CLASSES_IN_MATRIX)))
    return {"classes": classes, "labels": labels, "pairs": pairs}


def _picture(answer: Answer) -> str | None:
    """Of a file's first page. One that cannot be read has none."""
    if isinstance(shown := answer.shown, str):
        return None
    if isinstance(shown, bytes):
        settings = load_settings()
        try:
            shown = next(ImageFile(shown).pages(DIGIT_SIDE, settings.max_pages, settings.max_image_pixels)).gray
        except RanvierError:
            return None
    image = Image.fromarray(shown)
    image.thumbnail(_THUMBNAIL)
    return base64.b64encode(encode_png(np.asarray(image))).decode()
