"""An autoencoder: squeezes an image into a few numbers, then rebuilds it from those alone."""

from dataclasses import dataclass

from torch import Tensor, nn

from ranvier_training.networks.mlp import MLPOptions


@dataclass(frozen=True)
class AutoencoderOptions:
    pixels: int = 784
    hidden: tuple[int, ...] = (384, 192)
    code: int = 32

    def build(self) -> Autoencoder:
        encode = MLPOptions(self.pixels, self.hidden, self.code).build()
        return Autoencoder(encode, MLPOptions(self.code, self.hidden[::-1], self.pixels).build())


class Autoencoder(nn.Module):
    def __init__(self, encode: nn.Module, decode: nn.Module) -> None:
        super().__init__()
        self.encode, self.decode = encode, decode

    def forward(self, pixels: Tensor) -> Tensor:
        """One logit a pixel: its sigmoid is the rebuilt brightness."""
        logits: Tensor = self.decode(self.encode(pixels))
        return logits
