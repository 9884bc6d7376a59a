"""LeNet-5 (LeCun and colleagues, 1998): two rounds of convolution and pooling, then three dense layers."""

from dataclasses import dataclass
from typing import Literal

from torch import nn

from ranvier_training.networks.cnn import POOLS, Pooling
from ranvier_training.networks.mlp import ACTIVATIONS, MLPOptions


@dataclass(frozen=True)
class LeNet5Options:
    classes: int = 10
    activation: Literal["tanh", "relu"] = "tanh"
    pooling: Pooling = "average"

    def build(self) -> nn.Sequential:
        activation, pool = ACTIVATIONS[self.activation], POOLS[self.pooling]
        return nn.Sequential(
            nn.Unflatten(1, (1, 28, 28)),
            nn.Conv2d(1, 6, kernel_size=5, padding=2),  # (6, 28, 28)
            activation(),
            pool(2),  # (6, 14, 14)
            nn.Conv2d(6, 16, kernel_size=5),  # (16, 10, 10)
            activation(),
            pool(2),  # (16, 5, 5)
            nn.Flatten(),
            *MLPOptions(16 * 5 * 5, (120, 84), self.classes, self.activation).build(),
        )
