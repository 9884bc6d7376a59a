"""Evaluations of the digit models."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from PIL import Image

from ranvier.inputs.images import ImageFile, encode_png
from ranvier_training.datasets import mnist, scans
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation.measures import NO_ANSWER, Answer, Ask, Evaluation, accuracy, calibration_error
from ranvier_training.synthetic import marks, scenes
from ranvier_training.synthetic.files import FILE_KINDS

type Split = Literal["validation", "test"]

_SEED = 2718  # not training's
_GENERATED = 500
NOISE = 0.3


def classify(ask: Ask, data: str, images: Sequence[Labelled]) -> Evaluation:
    """An image that is called no digit counts as a mistake."""
    results = ask("classify-digits", [image.input for image in images])
    labels = [result.get("label", result.get("digit")) for result in results]
    answers = [
        Answer(
            image.label,
            NO_ANSWER if label is None else str(label),
            result.get("confidence", 0),
            image.input,
            image.place,
        )
        for image, label, result in zip(images, labels, results, strict=True)
    ]
    return Evaluation(data, {"accuracy": accuracy(answers)}, answers)


def reconstruct(ask: Ask, data: str, images: Sequence[Labelled]) -> Evaluation:
    results = ask("reconstruct-digits", [image.input for image in images])
    error, flagged = (float(np.mean([result[field] for result in results])) for field in ("error", "anomalous"))
    return Evaluation(data, {"mean squared error": error, "share called anomalous": flagged})


def classifier_evaluations(ask: Ask, split: Split, *, is_thorough: bool) -> Iterator[Evaluation]:
    images = _mnist(split)
    results = ask("classify-digits", [image.input for image in images])
    answers = [
        Answer(
            image.label, str(np.argmax(result["probabilities"])), max(result["probabilities"]), image.input, image.place
        )
        for image, result in zip(images, results, strict=True)
    ]
    refused = sum(result["digit"] is None for result in results) / len(results)
    scores = {"accuracy": accuracy(answers), "calibration error": calibration_error(answers)}
    yield Evaluation(f"MNIST {split}", scores | ({"share called no digit": refused} if is_thorough else {}), answers)

    unseen = [Labelled(scan.png, str(scan.digit), f"writer {scan.writer}") for scan in scans.read(split)]
    evaluation = classify(ask, f"Swiss scans, unseen writers ({split})", unseen)
    yield Evaluation(
        evaluation.data,
        evaluation.scores | {"calibration error": calibration_error(evaluation.answers)},
        evaluation.answers,
    )
    if is_thorough:
        yield from _synthetic_evaluations(ask, unseen)


def autoencoder_evaluations(ask: Ask, split: Split) -> Iterator[Evaluation]:
    yield reconstruct(ask, f"MNIST {split}", _mnist(split))
    clean = mnist.split(split)[0] / 255
    noisy = np.clip(clean + np.random.default_rng(_SEED).normal(0, NOISE, clean.shape), 0, 1).round(3)
    rebuilt = np.array([result["pixels"] for result in ask("reconstruct-digits", list(noisy))])
    error = float(np.square(rebuilt - clean).mean())
    yield Evaluation(
        f"MNIST {split} with Gaussian noise of {NOISE}, against the clean image", {"mean squared error": error}
    )
    for kind, images in _non_digits().items():
        evaluation = reconstruct(ask, f"synthetic: {kind}", images)
        yield Evaluation(evaluation.data, {"share called anomalous": evaluation.scores["share called anomalous"]})


def generator_evaluation(ask: Ask, ask_reader: Ask, split: Split) -> Evaluation:
    """Variety is the pixels' variance among drawings of one digit, as a share of that among real ones."""
    asked = np.arange(10 * _GENERATED) % 10
    drawn = np.array([result["pixels"] for result in ask("generate-digits", asked.tolist())])
    evaluation = classify(
        ask_reader, "", [Labelled(pixels, str(digit)) for pixels, digit in zip(drawn, asked, strict=True)]
    )
    real, labels = mnist.split(split)
    variety = np.mean(
        [drawn[asked == n].var(axis=0).sum() / (real[labels == n] / 255).var(axis=0).sum() for n in range(10)]
    )
    scores = {
        "share that digits-cnn reads as asked": evaluation.scores["accuracy"],
        "variety, beside MNIST's": float(variety),
    }
    return Evaluation(f"{len(asked):,} drawings", scores)


def scene_images(unseen: Sequence[Labelled]) -> Iterator[tuple[str, list[Labelled]]]:
    random = np.random.default_rng(_SEED)
    inks = [(scenes.ink_of(ImageFile(scan.input).decode()), scan.label) for scan in unseen]
    for name, scene in scenes.SCENES.items():
        yield name, [Labelled(encode_png(scene(ink, random)), label) for ink, label in inks]
    pictures = [(Image.fromarray(ImageFile(scan.input).decode()), scan.label) for scan in unseen]
    for name, save in FILE_KINDS.items():
        yield name, [Labelled(save(picture), label) for picture, label in pictures]


def _synthetic_evaluations(ask: Ask, unseen: Sequence[Labelled]) -> Iterator[Evaluation]:
    for name, images in scene_images(unseen):
        yield classify(ask, f"synthetic: those scans, {name}", images)
    for kind, images in _non_digits().items():
        evaluation = classify(ask, f"synthetic: {kind}", images)
        yield Evaluation(evaluation.data, {"share called no digit": evaluation.scores["accuracy"]})


def _non_digits() -> dict[str, list[Labelled]]:
    random = np.random.default_rng(_SEED)
    kinds = {"noise": marks.noise, "scribbles": marks.scribble, "letters": marks.letter}
    return {
        kind: [Labelled(encode_png(255 - draw(random)), NO_ANSWER) for _ in range(_GENERATED)]
        for kind, draw in kinds.items()
    }


def _mnist(split: Split) -> list[Labelled]:
    examples = enumerate(zip(*mnist.split(split), strict=True))
    return [Labelled(image, str(label), f"image {index}") for index, (image, label) in examples]
