"""An autoencoder of convolutions: strided ones shrink the image, and transposed ones grow it back."""

from dataclasses import dataclass

from torch import nn

from ranvier_training.networks.autoencoder import Autoencoder


@dataclass(frozen=True)
class ConvAutoencoderOptions:
    channels: int = 24  # at 14x14; there are twice as many at 7x7
    code: int = 48

    def build(self) -> Autoencoder:
        encode = nn.Sequential(
            *shrink_image(self.channels), nn.Linear(2 * self.channels * 7 * 7, self.code), nn.LayerNorm(self.code)
        )
        return Autoencoder(encode, grow_image(self.code, self.channels))


def shrink_image(channels: int) -> nn.Sequential:
    """(batch, 784) -> (batch, 2 * channels * 7 * 7)"""
    return nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        nn.Conv2d(1, channels, kernel_size=4, stride=2, padding=1),  # 14x14
        nn.LeakyReLU(0.2),
        nn.Conv2d(channels, 2 * channels, kernel_size=4, stride=2, padding=1),  # 7x7
        nn.LeakyReLU(0.2),
        nn.Conv2d(2 * channels, 2 * channels, kernel_size=3, padding=1),
        nn.LeakyReLU(0.2),
        nn.Flatten(),
    )


def grow_image(inputs: int, channels: int) -> nn.Sequential:
    """(batch, inputs) -> one logit a pixel, (batch, 784)"""
    return nn.Sequential(
        nn.Linear(inputs, 2 * channels * 7 * 7),
        nn.ReLU(),
        nn.Unflatten(1, (2 * channels, 7, 7)),
        nn.Conv2d(2 * channels, 2 * channels, kernel_size=3, padding=1, bias=False),
        nn.BatchNorm2d(2 * channels),
        nn.ReLU(),
        nn.ConvTranspose2d(2 * channels, channels, kernel_size=4, stride=2, padding=1, bias=False),  # 14x14
        nn.BatchNorm2d(channels),
        nn.ReLU(),
        nn.ConvTranspose2d(channels, 1, kernel_size=4, stride=2, padding=1),  # 28x28
        nn.Flatten(),
    )
