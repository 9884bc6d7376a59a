"""A convolutional network: small filters slide over the image, and pooling halves it after each stage."""

from dataclasses import dataclass
from typing import Literal

from torch import nn

type Pooling = Literal["max", "average"]

POOLS = {"max": nn.MaxPool2d, "average": nn.AvgPool2d}


@dataclass(frozen=True)
class CNNOptions:
    side: int = 28
    stages: tuple[tuple[int, ...], ...] = ((16,), (32,), (64, 64))  # the channels of each convolution
    dense: int = 128
    classes: int = 10
    dropout: float = 0.15
    pooling: Pooling = "max"

    def build(self) -> nn.Sequential:
        side = self.side
        layers: list[nn.Module] = [nn.Unflatten(1, (1, side, side))]  # (batch, 784) -> (batch, 1, 28, 28)
        channels = 1
        for stage in self.stages:
            for filters in stage:
                convolve = nn.Conv2d(channels, filters, kernel_size=3, padding=1, bias=False)
                layers += [convolve, nn.BatchNorm2d(filters), nn.ReLU()]
                channels = filters
            # A maximum may come before the last ReLU: the same result for a quarter of its work.
            layers.insert(len(layers) - (self.pooling == "max"), POOLS[self.pooling](2))
            side //= 2
        return nn.Sequential(
            *layers,
            nn.Flatten(),  # (batch, channels, side, side) -> (batch, channels * side * side)
            nn.Dropout(self.dropout),
            nn.Linear(channels * side * side, self.dense),
            nn.ReLU(),
            nn.Linear(self.dense, self.classes),
        )
