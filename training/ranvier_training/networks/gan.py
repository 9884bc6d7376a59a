"""A conditional generative adversarial network: a generator draws the digit asked for, and a discriminator
learns to tell its drawings from real ones. Each is the other's teacher."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, softplus

from ranvier_training.networks.conv_autoencoder import grow_image, shrink_image

DIGITS = 10


@dataclass(frozen=True)
class GANOptions:
    noise: int = 32
    channels: int = 32

    def build(self) -> nn.Sequential:
        """The generator. Its input is the digit, one-hot, followed by the noise."""
        return nn.Sequential(*grow_image(DIGITS + self.noise, self.channels), nn.Sigmoid())

    def orders(self, digits: Tensor) -> Tensor:
        noise = torch.randn(len(digits), self.noise, device=digits.device)
        return torch.cat([one_hot(digits, DIGITS), noise], dim=1)


class Discriminator(nn.Module):
    """Gives the logit that an image is a real example of that digit."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        features = 2 * channels * 7 * 7
        self.score = nn.Sequential(*shrink_image(channels), nn.Dropout(0.3), nn.Linear(features, 1 + DIGITS))

    def forward(self, pixels: Tensor, digits: Tensor) -> Tensor:
        scores: Tensor = self.score(pixels)  # one for being real at all, then one for each digit
        return scores[:, 0] + scores[:, 1:].gather(1, digits[:, None])[:, 0]


class Contest:
    """The two take turns. softplus(-z) is -log sigmoid(z): the loss of not being called real."""

    def __init__(self, generator: nn.Module, options: GANOptions, learning_rate: float) -> None:
        self.generator, self.options, self.peak_rate = generator, options, learning_rate
        self.discriminator = Discriminator(options.channels).to(next(generator.parameters()).device)
        self.optimisers = [
            torch.optim.Adam(player.parameters(), betas=(0.5, 0.999), fused=True)  # little momentum: the target moves
            for player in (self.discriminator, generator)
        ]

    def update(self, inputs: Tensor, targets: Tensor, progress: float) -> float:
        judge, rate = self.discriminator, self.peak_rate * min(1, 2 * (1 - progress))
        drawn = self.generator(self.options.orders(targets))
        self._step(0, rate, softplus(-judge(inputs, targets)).mean() + softplus(judge(drawn.detach(), targets)).mean())
        return self._step(1, rate, softplus(-judge(drawn, targets)).mean()).item()

    def _step(self, player: int, rate: float, loss: Tensor) -> Tensor:
        optimiser = self.optimisers[player]
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=optimiser.param_groups[0]["params"])
        optimiser.step()
        return loss

    def state_dict(self) -> dict[str, Any]:
        return {"judge": self.discriminator.state_dict(), "steps": [each.state_dict() for each in self.optimisers]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.discriminator.load_state_dict(state["judge"])
        for optimiser, own in zip(self.optimisers, state["steps"], strict=True):
            optimiser.load_state_dict(own)
