"""The artificial neuron: y = f(w·x + b)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

OUTPUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "step": lambda z: (z >= 0).to(z.dtype),  # 0 or 1
    "sign": lambda z: 2 * (z >= 0).to(z.dtype) - 1,  # -1 or 1
    "sigmoid": torch.sigmoid,  # the step made smooth, so that it has a gradient
    "tanh": torch.tanh,  # and likewise the sign
}


def mcculloch_pitts(excitatory: Sequence[bool], inhibitory: Sequence[bool], threshold: int) -> bool:
    """The unit of 1943, which has no weights to learn: it fires on enough excitation and no inhibition."""
    return sum(excitatory) >= threshold and not any(inhibitory)


@dataclass(frozen=True)
class NeuronOptions:
    inputs: int
    activation: Literal["step", "sign", "sigmoid", "tanh"] = "step"

    def build(self) -> Neuron:
        return Neuron(self)


class Neuron(nn.Linear):
    def __init__(self, options: NeuronOptions) -> None:
        super().__init__(options.inputs, 1)
        self.activate = OUTPUTS[options.activation]

    def forward(self, x: Tensor) -> Tensor:
        return self.activate(super().forward(x))[:, 0]

    @torch.no_grad()
    def correct(self, x: Tensor, target: Tensor, learning_rate: float) -> None:
        """The delta rule, w += rate (target - y) x. With a step or a sign it is the perceptron rule."""
        error = target - self(x)
        self.weight.add_(learning_rate * error @ x)
        self.bias.add_(learning_rate * error.sum())
