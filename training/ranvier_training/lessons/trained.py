"""What a lesson hands to the exporter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ranvier.manifest import Manifest, read_record
from ranvier_training.fit import Batch, Run, Schedule

IGNORED = -100  # the target at a padded position; PyTorch's losses skip it


class Serving(nn.Module):
    """A network as it is served: one tensor in, and a tuple out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


@dataclass(frozen=True)
class Trained:
    network: Serving
    input_name: str
    output_names: tuple[str, ...]
    validation: Sequence[Batch]
    manifest: Manifest
    # The share of right answers, from first outputs and targets. Only a model with one is tried in int8.
    accuracy: Callable[[Sequence[Tensor], Sequence[Tensor]], float] | None = None
    float_layers: int = 1  # how many of the last layers int8 leaves alone
    is_sequence: bool = False  # whether the input's second dimension is a padded length
    files: dict[str, bytes] = field(default_factory=dict)


class Recipe(Protocol):
    """A frozen dataclass."""

    @property
    def network(self) -> Any: ...

    @property
    def schedule(self) -> Schedule: ...

    def for_run(self, run: Run) -> "Recipe":
        """With the settings that suit the user's own data, if the run has any."""

    def train(self, run: Run) -> Trained: ...


def earlier_manifest(version: Path | None) -> Manifest:
    """That of the model which training starts from; an empty one where there is none."""
    return (read_record(Manifest, version / "manifest.json") if version else None) or Manifest(format=1)


def has_labels(version: Path | None, labels: Sequence[str]) -> bool:
    return earlier_manifest(version).labels == list(labels)


def accuracy(scores: Sequence[Tensor], targets: Sequence[Tensor]) -> float:
    flat_scores, flat_targets = _flatten(scores, targets)
    return (flat_scores.argmax(dim=1) == flat_targets).float().mean().item()


def fit_temperature(scores: Sequence[Tensor], targets: Sequence[Tensor]) -> float:
    """The T that makes softmax(scores / T) likeliest on held-out data, so that 0.9 means right 9 times in 10."""
    flat_scores, flat_targets = _flatten(scores, targets)
    doubt = 1 / (len(flat_targets) + 2)  # a few examples that are all right do not prove certainty
    candidates: list[float] = torch.logspace(-1, 3, steps=400).tolist()
    return min(
        candidates,
        key=lambda t: nn.functional.cross_entropy(flat_scores / t, flat_targets, label_smoothing=doubt).item(),
    )


def _flatten(scores: Sequence[Tensor], targets: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    flat_scores = torch.cat([batch.flatten(0, -2) for batch in scores])
    flat_targets = torch.cat([batch.flatten() for batch in targets])
    return flat_scores[flat_targets != IGNORED], flat_targets[flat_targets != IGNORED]


class Probabilities(Serving):
    """Puts the calibrated softmax inside the graph."""

    def __init__(self, network: nn.Module, temperature: float) -> None:
        super().__init__(network)
        self.temperature = temperature

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return (self.calibrate(self.network(inputs)),)

    def calibrate(self, scores: Tensor) -> Tensor:
        return torch.softmax(scores / self.temperature, dim=-1)
