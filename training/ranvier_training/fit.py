"""The training loop that every model shares."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from tqdm import tqdm

from ranvier.errors import SetupError
from ranvier_training.datasets.labelled import DataOptions

type Batch = tuple[Tensor, Tensor]  # inputs, targets


@dataclass(frozen=True)
class Schedule:
    epochs: PositiveInt
    batch_size: PositiveInt = 128  # the examples whose gradients are accumulated for one update; 1 is per sample
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.05
    optimiser: Literal["sgd", "momentum", "adagrad", "rmsprop", "adam"] = "adam"
    clip: NonNegativeFloat = 1.0  # a longer gradient is shortened to this; 0 for never
    shuffle: bool = True
    patience: PositiveInt = 12  # epochs without a better validation score, after which training stops early
    tolerance: NonNegativeFloat = 0.0  # by how much a score must be better to count


@dataclass(frozen=True)
class Run:
    checkpoints: Path
    seed: int = 0
    device: str = "cpu"
    data: Path | None = None  # the user's own, in place of the recipe's
    start_from: Path | None = None  # the folder of a version to fine-tune
    is_quiet: bool = False
    data_options: DataOptions = DataOptions()  # noqa: RUF009 - a tuple
    predecessor: Path | None = None  # the folder of the version that the new one will follow

    def __post_init__(self) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise SetupError("cannot use CUDA: this PyTorch finds no GPU")

    def checkpoint(self, *settings: object) -> Path:
        """A file named after all that shapes the result, so that only the same work is ever resumed."""
        inputs = [path for path in (self.data, self.start_from) if path]
        files = sorted(file for path in inputs for file in (path, *path.rglob("*")))
        stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        settings += (self.data_options,) if self.data_options != DataOptions() else ()
        digest = hashlib.sha256(repr((settings, self.seed, stamps)).encode()).hexdigest()
        return self.checkpoints / f"{digest[:16]}.pt"


class Learner(Protocol):
    """A rule that changes a network's weights."""

    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        """Learns from one batch and returns its loss. `progress` runs from 0 to 1 over the training."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def fit(
    network: nn.Module,
    learner: Learner,
    draw_epoch: Callable[[], Sequence[Batch]],
    validate: Callable[[], float],
    schedule: Schedule,
    run: Run,
    checkpoint: Path,
    *,
    keep_best: bool = True,
) -> list[float]:
    """Trains `network`, leaves it with the latest weights that `validate` scored highest, and returns the scores.

    A checkpoint is saved after every epoch; a run that finds one goes on as if it had never stopped.
    """
    state: dict[str, Any] = {"scores": []}
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=run.device, weights_only=True)
    if "learner" in state:
        network.load_state_dict(state["network"])
        learner.load_state_dict(state["learner"])

    scores: list[float] = state["scores"]
    while not _is_over(scores, schedule):
        epoch = len(scores)
        torch.manual_seed(run.seed * 100_003 + epoch)  # per epoch, so that resuming draws the same batches
        network.train()
        batches = draw_epoch()
        title = f"epoch {epoch + 1}/{schedule.epochs}"
        with tqdm(total=len(batches), desc=title, mininterval=1, disable=run.is_quiet) as bar:
            total_loss = 0.0
            for step, (inputs, targets) in enumerate(batches):
                progress = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
                total_loss += learner.update(inputs.to(run.device), targets.to(run.device), progress)
                bar.update()
            network.eval()
            scores.append(validate())
            bar.set_postfix(loss=f"{total_loss / len(batches):.4f}", validation=f"{scores[-1]:.5f}")

        best = copy.deepcopy(network.state_dict()) if scores[-1] >= max(scores) or not keep_best else state["best"]
        state = {"scores": scores, "best": best}
        to_go_on = {"network": network.state_dict(), "learner": learner.state_dict()}
        save(state if _is_over(scores, schedule) else state | to_go_on, checkpoint)

    network.load_state_dict(state["best"])
    network.eval()
    return scores


def _is_over(scores: list[float], schedule: Schedule) -> bool:
    earlier, recent = scores[: -schedule.patience], scores[-schedule.patience :]
    return len(scores) >= schedule.epochs or (bool(earlier) and max(recent) < max(earlier) + schedule.tolerance)


@torch.no_grad()
def predict(network: nn.Module, batches: Iterable[Tensor]) -> list[Tensor]:
    device = next(iter(network.state_dict().values())).device
    return [network(inputs.to(device)).cpu() for inputs in batches]


def save(state: object, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".part")
    torch.save(state, partial)
    partial.replace(checkpoint)


def in_batches(examples: Batch, size: int, *, shuffle: bool = False) -> list[Batch]:
    inputs, targets = examples
    order = (torch.randperm(len(inputs)) if shuffle else torch.arange(len(inputs))).to(inputs.device)
    return [(inputs[indices], targets[indices]) for indices in torch.split(order, size)]


def repeated[Item](items: Sequence[Item], least: int) -> list[Item]:
    """A small data set several times over, so that an epoch has enough steps to learn in."""
    return list(items) * math.ceil(least / len(items))


def shuffled[Item](items: Sequence[Item]) -> list[Item]:
    """In an order drawn from PyTorch's generator, which `fit` seeds."""
    return [items[index] for index in torch.randperm(len(items)).tolist()]
