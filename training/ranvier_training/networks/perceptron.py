"""Rosenblatt's perceptron: one layer, taught by its mistakes rather than by a gradient."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class PerceptronOptions:
    inputs: int = 784
    classes: int = 10

    def build(self) -> "Perceptron":
        return Perceptron(self.inputs, self.classes)


class Perceptron(nn.Linear):
    """Scores each class as w·x + b; the highest score is the answer."""


class PerceptronRule:
    """On a mistake, add the example to the right class's weights and subtract it from the wrong one's.

    Those weights never settle when the classes overlap, so the network is given their average over
    every step so far (Freund and Schapire's averaged perceptron).
    """

    def __init__(self, network: Perceptron) -> None:
        self.network = network
        classes, inputs = network.weight.shape
        self.weights = network.weight.new_zeros(classes, inputs + 1, dtype=torch.float64)  # the last is the bias
        # Each change times the step that made it: gives the average without a sum at every step.
        self.dated_changes = torch.zeros_like(self.weights)
        self.steps = 0

    @torch.no_grad()
    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        mistakes = 0
        with_bias = nn.functional.pad(inputs.double(), (0, 1), value=1.0)
        for x, truth in zip(with_bias, targets.tolist(), strict=True):
            guess = int((self.weights @ x).argmax())
            if guess != truth:
                mistakes += 1
                self.weights[truth] += x
                self.weights[guess] -= x
                self.dated_changes[truth] += self.steps * x
                self.dated_changes[guess] -= self.steps * x
            self.steps += 1
        average = self.weights - self.dated_changes / self.steps
        self.network.weight.copy_(average[:, :-1])
        self.network.bias.copy_(average[:, -1])
        return mistakes / len(inputs)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.weights, "dated_changes": self.dated_changes, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.weights, self.dated_changes, self.steps = state["weights"], state["dated_changes"], state["steps"]
