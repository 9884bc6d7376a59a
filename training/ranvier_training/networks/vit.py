"""A Vision Transformer: the image is cut into patches, and the encoder reads them as it would words."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from ranvier_training.networks.positions import PositionKind, Positions
from ranvier_training.networks.transformer import EncoderLayer, LayerOptions


@dataclass(frozen=True)
class ViTOptions(LayerOptions):
    classes: int = 10
    patch: Literal[2, 4, 7, 14] = 4
    positions: PositionKind = "learned"

    def build(self) -> VisionTransformer:
        return VisionTransformer(self)


class VisionTransformer(nn.Module):
    def __init__(self, options: ViTOptions) -> None:
        super().__init__()
        self.patch, self.across = options.patch, 28 // options.patch
        self.embed = nn.Linear(options.patch**2, options.width)
        self.positions = Positions(options.positions, self.across**2, options.width)
        self.layers = nn.ModuleList(EncoderLayer(options) for _ in range(options.depth))
        self.classify = nn.Sequential(nn.LayerNorm(options.width), nn.Linear(options.width, options.classes))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.scores_and_attention(pixels)[0]

    def scores_and_attention(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, classes), and the last layer's weights averaged over heads (batch, patches, patches)."""
        grid = pixels.reshape(-1, self.across, self.patch, self.across, self.patch).transpose(2, 3)
        x = self.positions(self.embed(grid.reshape(-1, self.across**2, self.patch**2)))  # (batch, patches, width)
        for layer in self.layers:
            x, weights = layer(x, None)
        return self.classify(x.mean(dim=1)), weights.mean(dim=1)
