"""A convolutional network: small filters slide over the image, and pooling halves it after each stage."""

from dataclasses import dataclass

from torch import nn


@dataclass(frozen=True)
class CNNOptions:
    side: int = 28
    stages: tuple[tuple[int, ...], ...] = ((16,), (32,), (64, 64))  # the channels of each convolution
    dense: int = 128
    classes: int = 10
    dropout: float = 0.15

    def build(self) -> nn.Sequential:
        side = self.side
        layers: list[nn.Module] = [nn.Unflatten(1, (1, side, side))]  # (batch, 784) -> (batch, 1, 28, 28)
        channels = 1
        for stage in self.stages:
            for filters in stage:
                convolve = nn.Conv2d(channels, filters, kernel_size=3, padding=1, bias=False)
                layers += [convolve, nn.BatchNorm2d(filters), nn.ReLU()]
                channels = filters
            layers.insert(-1, nn.MaxPool2d(2))  # before the last ReLU: the same result for a quarter of its work
            side //= 2
        return nn.Sequential(
            *layers,
            nn.Flatten(),  # (batch, channels, side, side) -> (batch, channels * side * side)
            nn.Dropout(self.dropout),
            nn.Linear(channels * side * side, self.dense),
            nn.ReLU(),
            nn.Linear(self.dense, self.classes),
        )
