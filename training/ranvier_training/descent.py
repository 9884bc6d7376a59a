"""Gradient descent: each weight takes a step against the gradient of the loss."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim

from ranvier_training.fit import Schedule

OPTIMISERS: dict[str, Callable[..., optim.Optimizer]] = {
    "sgd": optim.SGD,  # w -= rate g
    "momentum": partial(optim.SGD, momentum=0.9),  # a running sum of g takes its place
    "adagrad": optim.Adagrad,  # g / √(the sum of g² so far): each weight has a rate of its own
    "rmsprop": optim.RMSprop,  # g / √(a running mean of g²), which does not dwindle
    "adam": partial(optim.AdamW, fused=True),  # RMSProp with momentum; its weight decay bypasses both
}
WARM_UP = 0.05


def half_precision(device: str, *, is_wanted: bool = True) -> torch.autocast:
    """Matrix products in bfloat16 where the processor has it: up to three times as fast. Weights stay float32."""
    is_native = (
        torch.cpu.get_capabilities().get("avx512_bf16")
        if device == "cpu"
        else torch.cuda.is_bf16_supported(including_emulation=False)
    )
    return torch.autocast(device, torch.bfloat16, enabled=is_wanted and bool(is_native))


class GradientDescent:
    """The learning rate warms up, then falls along a cosine."""

    def __init__(self, network: nn.Module, loss: Callable[[Tensor, Tensor], Tensor], schedule: Schedule) -> None:
        self.network, self.loss, self.schedule = network, loss, schedule
        self.parameters = list(network.parameters())
        self.optimiser = OPTIMISERS[schedule.optimiser](self.parameters, weight_decay=schedule.weight_decay)
        # cuDNN may run a recurrent layer in float16, where small gradients vanish.
        self.wants_half = not any(isinstance(m, nn.RNNBase) for m in network.modules() if self.parameters[0].is_cuda)

    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        share = min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        self.optimiser.param_groups[0]["lr"] = share * self.schedule.learning_rate
        self.optimiser.zero_grad()
        with half_precision(inputs.device.type, is_wanted=self.wants_half):
            scores = self.network(inputs)
        loss = self.loss(scores.float(), targets)
        torch.autograd.backward(loss)
        if self.schedule.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.schedule.clip)
        self.optimiser.step()
        return loss.item()

    def state_dict(self) -> dict[str, Any]:
        return self.optimiser.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state)
