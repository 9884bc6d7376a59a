"""A residual network: each block adds a correction to its input, y = relu(x + F(x)).

The gradient then has a straight road back to the first layer, however deep the network is.
"""

from dataclasses import dataclass

from pydantic import PositiveInt
from torch import Tensor, nn


@dataclass(frozen=True)
class ResNetOptions:
    classes: int = 10
    widths: tuple[int, ...] = (32, 64, 128)  # the channels of each stage; the image halves between stages
    blocks: PositiveInt = 2  # in each stage
    residual: bool = True  # without it, a plain network of the same depth

    def build(self) -> nn.Sequential:
        channels = self.widths[0]
        layers: list[nn.Module] = [nn.Unflatten(1, (1, 28, 28)), convolution(1, channels), nn.ReLU()]
        for stage, width in enumerate(self.widths):
            for block in range(self.blocks):
                layers.append(Block(channels, width, 2 if stage and not block else 1, self.residual))
                channels = width
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, self.classes))


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, residual: bool) -> None:
        super().__init__()
        self.correct = nn.Sequential(convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs))
        keeps_shape = stride == 1 and inputs == outputs
        self.shortcut = (
            (nn.Identity() if keeps_shape else convolution(inputs, outputs, 1, stride)) if residual else None
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.correct(x)
        return (y if self.shortcut is None else y + self.shortcut(x)).relu()
