"""The training loop that every model shares."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from tqdm import tqdm

Batch: TypeAlias = tuple[Tensor, Tensor]  # inputs, targets
Item = TypeVar("Item")


@dataclass(frozen=True)
class Schedule:
    epochs: PositiveInt
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = 0.05
    patience: PositiveInt = 12  # epochs without a better validation score, after which training stops


@dataclass(frozen=True)
class Run:
    checkpoints: Path
    seed: int = 0
    device: str = "cpu"
    data: Path | None = None  # the user's own, in place of the recipe's
    start_from: Path | None = None  # the folder of a version to fine-tune

    def checkpoint(self, *settings: object) -> Path:
        """A file named after all that shapes the result, so that only the same work is ever resumed."""
        inputs = [path for path in (self.data, self.start_from) if path]
        files = sorted(file for path in inputs for file in (path, *path.rglob("*")))
        stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        digest = hashlib.sha256(repr((settings, self.seed, stamps)).encode()).hexdigest()
        return self.checkpoints / f"{digest[:16]}.pt"


class Learner(Protocol):
    """A rule that changes a network's weights."""

    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        """Learns from one batch and returns its loss. `progress` runs from 0 to 1 over the training."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def half_precision(device: str) -> torch.autocast:
    """Matrix products in bfloat16 where the processor has it: up to three times as fast. Weights stay float32."""
    is_native = torch.cpu.get_capabilities().get("avx512_bf16") if device == "cpu" else torch.cuda.is_bf16_supported()
    return torch.autocast(device, torch.bfloat16, enabled=bool(is_native))


class GradientDescent:
    """Back-propagation with AdamW. The learning rate warms up, then falls along a cosine."""

    WARM_UP = 0.05

    def __init__(self, network: nn.Module, loss: Callable[[Tensor, Tensor], Tensor], schedule: Schedule) -> None:
        self.network, self.loss, self.peak_rate = network, loss, schedule.learning_rate
        self.optimiser = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)

    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        rate = self.peak_rate * min(progress / self.WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        with half_precision(inputs.device.type):
            scores = self.network(inputs)
        loss = self.loss(scores.float(), targets)
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.network.parameters(), max_norm=1.0)
        self.optimiser.step()
        return loss.item()

    def state_dict(self) -> dict[str, Any]:
        return self.optimiser.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state)


def fit(
    network: nn.Module,
    learner: Learner,
    draw_epoch: Callable[[], Sequence[Batch]],
    validate: Callable[[], float],
    schedule: Schedule,
    run: Run,
    checkpoint: Path,
) -> None:
    """Trains `network` and leaves it with the weights that `validate` scored highest.

    A checkpoint is saved after every epoch; a run that finds one goes on as if it had never stopped.
    """
    state: dict[str, Any] = {"epoch": 0, "best_epoch": 0, "best_score": -math.inf}
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=run.device, weights_only=True)
        network.load_state_dict(state["network"])
        learner.load_state_dict(state["learner"])

    while state["epoch"] < schedule.epochs and state["epoch"] - state["best_epoch"] < schedule.patience:
        epoch = state["epoch"]
        torch.manual_seed(run.seed * 100_003 + epoch)  # per epoch, so that resuming draws the same batches
        network.train()
        batches = draw_epoch()
        with tqdm(total=len(batches), desc=f"epoch {epoch + 1}/{schedule.epochs}", mininterval=1) as bar:
            total_loss = 0.0
            for step, (inputs, targets) in enumerate(batches):
                progress = (epoch + (step + 0.5) / len(batches)) / schedule.epochs
                total_loss += learner.update(inputs.to(run.device), targets.to(run.device), progress)
                bar.update()
            network.eval()
            score = validate()
            bar.set_postfix(loss=f"{total_loss / len(batches):.4f}", validation=f"{score:.5f}")

        state.update(epoch=epoch + 1, network=network.state_dict(), learner=learner.state_dict())
        if score >= state["best_score"]:
            state.update(best_epoch=epoch + 1, best_score=score, best=copy.deepcopy(network.state_dict()))
        save(state, checkpoint)

    network.load_state_dict(state["best"])
    network.eval()


@torch.no_grad()
def predict(network: nn.Module, batches: Iterable[Tensor]) -> list[Tensor]:
    device = next(iter(network.state_dict().values())).device
    return [network(inputs.to(device)).cpu() for inputs in batches]


def save(state: object, checkpoint: Path) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".part")
    torch.save(state, partial)
    partial.replace(checkpoint)


def repeated(items: Sequence[Item], least: int) -> list[Item]:
    """A small data set several times over, so that an epoch has enough steps to learn in."""
    return list(items) * math.ceil(least / len(items))


def shuffled(items: Sequence[Item]) -> list[Item]:
    """In an order drawn from PyTorch's generator, which `fit` seeds."""
    return [items[index] for index in torch.randperm(len(items)).tolist()]
