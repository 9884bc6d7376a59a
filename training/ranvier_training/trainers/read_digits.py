"""Teaches a network to read lines of digits, from lines that are generated afresh for each epoch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from random import Random
from typing import Self

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ranvier.inputs.ink import Gray
from ranvier.manifest import Manifest
from ranvier.tasks.ctc import spell
from ranvier_training.datasets import labelled, mnist, scans, transcribed
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit, predict, shuffled
from ranvier_training.networks.line_reader import BLANK, LineReader, LineReaderOptions, ctc_loss
from ranvier_training.synthetic import lines
from ranvier_training.synthetic.in_parallel import in_parallel
from ranvier_training.trainers import line_data
from ranvier_training.trainers.line_data import LABELS, in_batches
from ranvier_training.trainers.trained import Probabilities, Trained
from ranvier_training.weights import start_from

VALIDATION_LINES = 3000
CHUNK = 250  # lines that are generated from one seed


@dataclass(frozen=True)
class ReadDigits:
    description: str = field(repr=False)
    network: LineReaderOptions
    schedule: Schedule
    generated: (
        PositiveInt  # lines in an epoch. It has as many again that are varied: from those, or from the user's own
    )

    def for_run(self, run: Run) -> Self:
        if run.data and run.start_from:
            return replace(self, schedule=Schedule(epochs=8, batch_size=32, learning_rate=1e-3), generated=1500)
        return self

    def train(self, run: Run) -> Trained:
        own, held_out, sources = [], [], []
        if run.data:
            own, held_out = map(line_data.strips_of, transcribed.split(transcribed.read(run.data, run.data_options)))
        else:
            sources = line_data.real_digits("train")
            held_out = list(islice(lines.strips(line_data.real_digits("validation"), Random(0)), VALIDATION_LINES))
        unwritten = line_data.unwritten_signs([text for _, text in own + held_out]) if own else []
        validation = in_batches([(strip, text, bool(own)) for strip, text in held_out], 64)
        accuracy = partial(share_right, unwritten=unwritten)

        def draw_epoch() -> list[Batch]:
            seeds = torch.randint(1 << 62, [math.ceil(self.generated / CHUNK)]).tolist()
            examples = list(in_parallel(partial(_chunk, sources, own), seeds))
            return shuffled(in_batches(examples, self.schedule.batch_size))

        def validate() -> float:
            strips, texts = zip(*validation, strict=True)
            return accuracy(predict(network, strips), texts)

        torch.manual_seed(run.seed)
        network = LineReader(self.network, len(LABELS)).to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        start_from(network, run.start_from, LABELS)
        learner = GradientDescent(network, partial(_loss, unwritten=unwritten), self.schedule)
        # A few dozen held-out lines are too few to choose an epoch by.
        fit(network, learner, draw_epoch, validate, self.schedule, run, run.checkpoint(self), keep_best=not own)
        data = [labelled.source_of(run.data)] if run.data else [mnist.SOURCE, scans.SOURCE]
        return Trained(
            Probabilities(network, temperature=1),
            input_name="strips",
            output_names=("probabilities",),
            validation=validation,
            accuracy=accuracy,
            has_open_width=True,
            manifest=Manifest(
                format=1,
                task="read-digits",
                description=self.description,
                labels=LABELS,
                preparation="lines-32",
                data=data,
            ),
        )


def _chunk(sources: list[lines.Source], own: list[tuple[Gray, str]], seed: int) -> list[tuple[Gray, str, bool]]:
    """Strips with their texts, and whether each is the user's own."""
    random = Random(seed)
    fresh = list(islice(lines.strips(sources, random), CHUNK))
    again = random.choices(own, k=CHUNK) if own else fresh
    varied = [(line_data.varied(strip, random), text, bool(own)) for strip, text in again]
    return [(strip, text, False) for strip, text in fresh] + varied


def _loss(scores: Tensor, targets: Tensor, unwritten: list[int]) -> Tensor:
    """On the user's own lines, a sign that their texts never have may be read or not: it counts as a blank."""
    log_probabilities, is_own, texts = nn.functional.log_softmax(scores, dim=2), targets[:, 0].bool(), targets[:, 1:]
    if unwritten:
        lenient = log_probabilities.index_fill(2, torch.tensor(unwritten, device=scores.device), -100)
        lenient[..., BLANK] = log_probabilities[..., [BLANK, *unwritten]].logsumexp(dim=2)
        log_probabilities = torch.where(is_own[:, None, None], lenient, log_probabilities).log_softmax(dim=2)
    return ctc_loss(log_probabilities, texts)


def share_right(scores: Sequence[Tensor], targets: Sequence[Tensor], unwritten: list[int]) -> float:
    read = [[best for best, _ in line if best not in unwritten] for batch in scores for line in spell(batch.numpy())]
    written = [[each for each in row[1:] if each != BLANK] for batch in targets for row in batch.tolist()]
    return sum(one == other for one, other in zip(read, written, strict=True)) / len(read)
