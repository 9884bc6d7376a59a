"""Fits one network to sentences with a target for each word."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tokenizers import Tokenizer
from torch import Tensor, nn

from ranvier.inputs.features import ORGANISATIONS, WordFeatures
from ranvier.manifest import Manifest
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit, predict, shuffled
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.trainers.trained import Serving, Trained, accuracy
from ranvier_training.trainers.word_data import Example, corrupt, in_batches, learn_subwords, retype


class TaggerOptions(Protocol):
    def build(self, ids: int, tags: int) -> nn.Module: ...


@dataclass(frozen=True)
class Noise:
    forget_rate: float = 0.2
    swap_rate: float = 0.04


FINE_TUNING_NOISE = Noise(forget_rate=0, swap_rate=0)  # pre-training has already taught it to use context
FINE_TUNING = Schedule(epochs=4, batch_size=500, learning_rate=1e-4, weight_decay=0.01)


def word_features(network: TaggerOptions, sentences: Iterable[list[str]], run: Run) -> WordFeatures:
    """With the subwords of the model that training starts from, or else new ones."""
    if run.start_from and (file := run.start_from / "tokenizer.json").exists():
        listed = file.with_name(ORGANISATIONS)
        organisations = listed.read_text(encoding="utf-8").split("\n") if listed.exists() else []
        return WordFeatures(Tokenizer.from_file(str(file)), organisations)
    if isinstance(network, PretrainedOptions):
        return WordFeatures(network.tokenizer())
    return WordFeatures(learn_subwords(word for words in sentences for word in words))


def word_model(
    network: Serving,
    output_names: tuple[str, ...],
    features: WordFeatures,
    validation: Sequence[Batch],
    manifest: Manifest,
    score: Callable[[Sequence[Tensor], Sequence[Tensor]], float] = accuracy,
    float_layers: int = 1,
) -> Trained:
    files = {"tokenizer.json": features.tokenizer.to_str().encode()}
    files |= {ORGANISATIONS: "\n".join(sorted(features.organisations)).encode()} if features.organisations else {}
    return Trained(
        network, "features", output_names, validation, manifest, score, float_layers, is_sequence=True, files=files
    )


def fit_tagger(
    network: nn.Module,
    features: WordFeatures,
    examples: Sequence[Example],
    validation: Sequence[Batch],
    noise: Noise,
    schedule: Schedule,  # its batch size counts words
    run: Run,
    checkpoint: Path,
    teacher_examples: Sequence[Example] = (),
    teacher_share: float = 1.0,  # of those, how many each epoch draws
    *,
    keep_best: bool = True,
) -> None:
    def draw_epoch() -> list[Batch]:
        taught = shuffled(teacher_examples)[: round(teacher_share * len(teacher_examples))]
        batches = [
            (corrupt(inputs, noise.forget_rate, noise.swap_rate), _weighted(targets, inputs.size(1)))
            for kind in (shuffled(examples), taught)
            for inputs, targets in in_batches([retype(example) for example in kind], features, schedule.batch_size)
        ]
        return shuffled(batches)

    def loss(scores: Tensor, targets: Tensor) -> Tensor:
        is_soft = targets.is_floating_point()
        total = nn.functional.cross_entropy(
            scores.flatten(0, 1),
            targets.flatten(0, 1).float() if is_soft else targets.flatten(),
            label_smoothing=0 if is_soft else 0.03,
            reduction="sum",
        )
        return total / schedule.batch_size  # each word weighs the same in a small batch as in a full one

    inputs, targets = zip(*validation, strict=True)
    learner = GradientDescent(network, loss, schedule)

    def validate() -> float:
        return accuracy(predict(network, inputs), targets)

    fit(network, learner, draw_epoch, validate, schedule, run, checkpoint, keep_best=keep_best)


def _weighted(targets: Tensor, words: int) -> Tensor:
    """A teacher's verdict on a whole text counts once for each word, or short phrases would drown long sentences."""
    return targets * words if targets.is_floating_point() and targets.size(1) == 1 else targets
