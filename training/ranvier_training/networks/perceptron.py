"""Rosenblatt's perceptron: one layer, taught by its mistakes rather than by a gradient."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn


@dataclass(frozen=True)
class PerceptronOptions:
    inputs: int = 784
    classes: int = 10
    intercept: bool = True
    averaged: bool = True
    penalty: Literal["none", "l1", "l2", "elastic-net"] = "none"
    alpha: NonNegativeFloat = 1e-4  # the penalty's strength
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.15  # in the elastic net

    def build(self) -> Perceptron:
        return Perceptron(self)


class Perceptron(nn.Linear):
    """Scores each class as w·x + b; the highest score is the answer."""

    def __init__(self, options: PerceptronOptions) -> None:
        super().__init__(options.inputs, options.classes)
        self.options = options
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)


class PerceptronRule:
    """On a mistake, add the example to the right class's weights and subtract it from the wrong one's.

    Those weights never settle when the classes overlap, so the network is given their average over every step
    so far (Freund and Schapire). The rule starts from the weights that the network has: a warm start, if any.
    """

    def __init__(self, network: Perceptron, learning_rate: float) -> None:
        self.network, self.options, self.rate = network, network.options, learning_rate
        l1, l2 = {"none": (0, 0), "l1": (1, 0), "l2": (0, 1)}.get(
            self.options.penalty, (self.options.l1_ratio, 1 - self.options.l1_ratio)
        )
        self.l1_step, self.l2_step = (learning_rate * self.options.alpha * share for share in (l1, l2))
        self.weights = torch.cat([network.weight, network.bias[:, None]], dim=1).detach().double()  # the bias last
        self.total = torch.zeros_like(self.weights)
        self.l1_paid = torch.zeros_like(self.weights[:, :-1])
        self.steps = 0

    @torch.no_grad()
    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        with_bias = nn.functional.pad(inputs.double(), (0, 1), value=float(self.options.intercept))
        mistakes = sum(self._learn(x, truth) for x, truth in zip(with_bias, targets.tolist(), strict=True))
        weights = self.total / self.steps if self.options.averaged else self.weights
        self.network.weight.copy_(weights[:, :-1])
        self.network.bias.copy_(weights[:, -1])
        return mistakes / len(inputs)

    def _learn(self, x: Tensor, truth: int) -> bool:
        scores: list[float] = (self.weights @ x).tolist()
        rival = max((label for label in range(len(scores)) if label != truth), key=scores.__getitem__)
        is_mistake = scores[rival] >= scores[truth]
        self.steps += 1
        if self.l2_step:
            self.weights[:, :-1] *= max(0, 1 - self.l2_step)
        if is_mistake:
            self.weights[truth] += self.rate * x
            self.weights[rival] -= self.rate * x
        if self.l1_step:
            self._pull_towards_zero(self.weights[:, :-1])
        self.total += self.weights
        return is_mistake

    def _pull_towards_zero(self, weights: Tensor) -> None:
        """Each weight pays what it still owes of all the steps' L1 penalty, but never crosses zero (Tsuruoka)."""
        owed = self.steps * self.l1_step + weights.sign() * self.l1_paid
        change = -weights.sign() * torch.minimum(weights.abs(), owed)
        weights += change
        self.l1_paid += change

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("weights", "total", "l1_paid", "steps")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
