"""The multilayer perceptron: layers of h = relu(W x + b), trained by back-propagation."""

from dataclasses import dataclass
from itertools import pairwise

from torch import nn


@dataclass(frozen=True)
class MLPOptions:
    inputs: int = 784
    hidden: tuple[int, ...] = (256, 128)
    classes: int = 10  # or whatever else its outputs stand for

    def build(self) -> nn.Sequential:
        layers: list[nn.Module] = []
        for width_in, width_out in pairwise((self.inputs, *self.hidden, self.classes)):
            layers += [nn.Linear(width_in, width_out), nn.ReLU()]
        return nn.Sequential(*layers[:-1])  # the outputs are scores, free to be negative
