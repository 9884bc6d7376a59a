"""The multilayer perceptron: layers of h = f(W x + b), trained by back-propagation."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from torch import nn

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,  # max(0, z)
    "leaky-relu": nn.LeakyReLU,  # max(0.01 z, z), so that a unit can never stop learning
    "prelu": nn.PReLU,  # the same, with a slope that is learned
}


@dataclass(frozen=True)
class MLPOptions:
    inputs: int = 784
    hidden: tuple[int, ...] = (256, 128)
    classes: int = 10  # or whatever else its outputs stand for
    activation: Literal["sigmoid", "tanh", "relu", "leaky-relu", "prelu"] = "relu"
    dropout: float = 0.0

    def build(self) -> nn.Sequential:
        widths = (self.inputs, *self.hidden)
        layers: list[nn.Module] = []
        for width_in, width_out in pairwise(widths):
            activate = ACTIVATIONS[self.activation]()
            layers.append(nn.Linear(width_in, width_out))
            layers.append(nn.Sequential(activate, nn.Dropout(self.dropout)) if self.dropout else activate)
        return nn.Sequential(*layers, nn.Linear(widths[-1], self.classes))  # scores, free to be negative
