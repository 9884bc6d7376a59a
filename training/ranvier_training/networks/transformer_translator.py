"""The Transformer encoder-decoder. Each decoder layer attends to the output so far, and then to the source."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ranvier.inputs.subwords import LONGEST_OUTPUT, PADDING
from ranvier_training.networks.attention import hide_future, hide_padding
from ranvier_training.networks.positions import Positions
from ranvier_training.networks.transformer import EncoderLayer, LayerOptions
from ranvier_training.networks.translator import Tensors, Translator


@dataclass(frozen=True)
class TransformerTranslatorOptions(LayerOptions):
    decoder_depth: int = 2  # a search runs the decoder at every step, so depth is cheaper in the encoder

    def build(self, subwords: int) -> TransformerTranslator:
        return TransformerTranslator(self, subwords)


class DecoderLayer(EncoderLayer):
    def __init__(self, options: LayerOptions) -> None:
        super().__init__(options)
        self.source_attention, self.source_norm = options.attention(), nn.LayerNorm(options.width)

    def decode(self, x: Tensor, future: Tensor, source: Tensors, past: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        """`past` holds the keys and values of the earlier steps, which then need no working out again."""
        normed = self.attention_norm(x)
        own = [torch.cat(both, dim=2) for both in zip(past, self.attention.keys_and_values(normed), strict=True)]
        x = x + self.dropout(self.attention(normed, *own, future)[0])
        mixed, weights = self.source_attention(self.source_norm(x), *source)
        return self.think(x + self.dropout(mixed)), weights, own


class TransformerTranslator(Translator):
    def __init__(self, options: TransformerTranslatorOptions, subwords: int) -> None:
        super().__init__(subwords, options.width)
        self.positions = Positions(options.positions, LONGEST_OUTPUT, options.width, volume=1.0)
        self.encoder = nn.ModuleList(EncoderLayer(options) for _ in range(options.depth))
        self.layers = [DecoderLayer(options) for _ in range(options.decoder_depth)]
        self.decoder = nn.ModuleList(self.layers)
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(options.width), nn.LayerNorm(options.width)
        self.dropout = nn.Dropout(options.dropout)

    def encode(self, source: Tensor) -> tuple[Tensors, Tensors]:
        x, padding = self.dropout(self.positions(self.embed(source))), hide_padding(source != PADDING)
        for layer in self.encoder:
            x, _ = layer(x, padding)
        x = self.encoder_norm(x)
        memory = [each for layer in self.layers for each in layer.source_attention.keys_and_values(x)]
        return [*memory, padding], [each[:, :, :0] for each in memory]  # no steps yet

    def decode(self, previous: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        earlier = state[0].size(2)
        x = self.dropout(self.positions(self.embed(previous), earlier))
        future, next_state = hide_future(earlier, previous.size(1), x.device), []
        for number, layer in enumerate(self.layers):
            own = slice(2 * number, 2 * number + 2)
            x, weights, kept = layer.decode(x, future, [*memory[own], memory[-1]], state[own])
            next_state += kept
        return self.decoder_norm(x), weights.mean(dim=1), next_state
