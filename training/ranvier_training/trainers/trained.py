"""What a trainer hands to the exporter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import onnx
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.manifest import Manifest
from ranvier_training.datasets.parallel import Pair
from ranvier_training.fit import Batch, Run
from ranvier_training.networks.translator import Translator

IGNORED = -100  # the target at a padded position; PyTorch's losses skip it

type Front = Callable[[onnx.ModelProto], dict[str, Any]]  # gives a graph other inputs, and an example of them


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
    has_open_width: bool = False  # whether the input is pictures whose last dimension may be of any size
    has_int8_products: bool = False  # whether a product with an embedding table may be rough
    files: dict[str, bytes] = field(default_factory=dict)
    front: Front | None = None


@dataclass(frozen=True)
class TrainedTranslator:
    network: Translator
    tokenizer: Tokenizer
    validation: Sequence[Pair]
    manifest: Manifest
    files: dict[str, bytes]


class Recipe(Protocol):
    """A frozen dataclass."""

    def for_run(self, run: Run) -> Recipe:
        """With the settings that suit the user's own data, if the run has any."""

    def train(self, run: Run) -> Trained | TrainedTranslator: ...


def refuse_own_data(run: Run) -> None:
    if run.data:
        raise SetupError("this recipe learns from its public data only; leave out --data")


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
