"""Evaluations of the line reader."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from ranvier.inputs.images import ImageFile, encode_png
from ranvier_training.datasets import scans
from ranvier_training.datasets.labelled import Labelled
from ranvier_training.evaluation.digits import Split
from ranvier_training.evaluation.measures import NO_ANSWER, Answer, Ask, Evaluation, accuracy
from ranvier_training.synthetic import glyphs, handwriting, numbers, scenes
from ranvier_training.synthetic.paper import on_paper

SURE = 0.9
ON_PAPER = "all four on patterned, ruled and badly scanned paper"
_SEED, _LINES = 2718, 500  # not training's seed
_APART, _TOUCHING = (0.05, 0.35), (-0.08, -0.02)  # the gaps between digits, in their heights
_KINDS = {
    "decimals": (numbers.decimal, _APART),
    "negative numbers": (lambda random: f"-{numbers.signed(random)[1:]}", _APART),
    "dates": (numbers.date, _APART),
    "touching digits": (numbers.digits, _TOUCHING),
}


def read(ask: Ask, data: str, pictures: Sequence[Labelled]) -> Evaluation:
    """Where the texts hold only digits, so that signs were left out of them, only the digits are judged."""
    results = ask("read-digits", [picture.input for picture in pictures])
    has_signs = not all(picture.label.isdigit() for picture in pictures)
    texts = [result.get("text", "") for result in results]
    texts = texts if has_signs else ["".join(filter(str.isdigit, text)) for text in texts]
    return _judged(data, "exactly right" if has_signs else "every digit right", pictures, texts, results)


def reader_evaluations(ask: Ask, split: Split) -> Iterator[Evaluation]:
    for kind, pictures in unseen_lines(split):
        results = ask("read-digits", [picture.input for picture in pictures])
        yield _judged(f"synthetic: {kind}", "exactly right", pictures, [result["text"] for result in results], results)


def unseen_lines(split: Split) -> Iterator[tuple[str, list[Labelled]]]:
    """Each line is put together from one writer's scans. Its signs are drawn."""
    random, unseen = Random(_SEED), scans.read(split)
    inks = [(scenes.ink_of(ImageFile(scan.png).decode()), scan) for scan in unseen]
    writers = [
        glyphs.by_digit((glyphs.sized(ink), scan.digit) for ink, scan in inks if scan.writer == writer)
        for writer in scans.WRITERS[split]
    ]

    def line(text: str, gaps: tuple[float, float], *, is_plain: bool) -> Labelled:
        own = random.choice(writers)
        hand = handwriting.Hand(lambda digit: random.choice(own[digit]), pen=0, own_width=1)
        writing = handwriting.by_hand(text, hand, random, gap=random.uniform(*gaps))
        return Labelled(encode_png(255 - writing.ink if is_plain else on_paper(writing, random)[0]), text)

    for kind, (make, gaps) in _KINDS.items():
        yield f"{kind}, by unseen writers", [line(make(random), gaps, is_plain=True) for _ in range(_LINES)]
    mixed = [line(make(random), gaps, is_plain=False) for make, gaps in _KINDS.values() for _ in range(_LINES // 4)]
    yield ON_PAPER, mixed
    generator = np.random.default_rng(_SEED)
    fives = [[inks[index] for index in five] for five in generator.integers(len(inks), size=(_LINES, 5))]
    shaded = [scenes.shaded(scenes.in_a_line([ink for ink, _ in five], generator), generator) for five in fives]
    texts = ["".join(str(scan.digit) for _, scan in five) for five in fives]
    yield (
        "lines of five scans by unseen writers, shaded",
        list(map(Labelled, map(encode_png, shaded), texts, strict=True)),
    )


def _judged(
    data: str, metric: str, pictures: Sequence[Labelled], texts: Sequence[str], results: Sequence[dict[str, float]]
) -> Evaluation:
    answers = [
        Answer(picture.label, text or NO_ANSWER, result.get("confidence", 0), picture.input, picture.place)
        for picture, text, result in zip(pictures, texts, results, strict=True)
    ]
    scores = {metric: accuracy(answers)}
    if sure := [answer for answer in answers if answer.confidence >= SURE]:
        scores |= {f"with a confidence of {SURE}": len(sure) / len(answers), "right among those": accuracy(sure)}
    return Evaluation(data, scores, answers, has_classes=False)
