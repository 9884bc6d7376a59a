"""A pretrained BERT-style encoder, fed with the same word features as our own networks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.inputs.features import PADDING, SPELLING_IDS, SUBWORDS
from ranvier.manifest import DataSource
from ranvier_training.networks.attention import hide_padding
from ranvier_training.networks.embedding import is_word


@dataclass(frozen=True)
class PretrainedOptions:
    name: str  # on Hugging Face, or a folder

    @cached_property
    def vocabulary(self) -> Any:
        return self.load("AutoTokenizer", add_prefix_space=True)  # RoBERTa marks a word's start by its space

    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.vocabulary.backend_tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def as_teacher(self, licence: str) -> DataSource:
        return DataSource(name=self.name, licence=licence, credit="A pretrained teacher, by its publisher")

    def build(self, ids: int, tags: int) -> PretrainedTagger:
        return PretrainedTagger(self.load("AutoModel", attn_implementation="eager"), self.vocabulary, tags)

    def load(self, kind: str, **options: Any) -> Any:
        import transformers  # takes seconds, and most recipes never need it

        try:
            return getattr(transformers, kind).from_pretrained(self.name, **options)
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot load the pretrained model {self.name}: {str(error).splitlines()[0]}") from error


class PretrainedTagger(nn.Module):
    """Lays the words' subwords end to end, encodes them, and tags each word from its first subword."""

    def __init__(self, encoder: Any, vocabulary: Any, tags: int) -> None:
        super().__init__()
        self.encoder = encoder.float()
        self.start, self.end, self.unknown = vocabulary.cls_token_id, vocabulary.sep_token_id, vocabulary.unk_token_id
        self.subword_vectors.requires_grad_(False)  # moving the subwords that the data has would strand the rest
        self.shapes = nn.Embedding(SPELLING_IDS, self.subword_vectors.embedding_dim)  # gives an uncased encoder case
        nn.init.zeros_(self.shapes.weight)
        self.classify = nn.Linear(encoder.config.hidden_size, tags)

    @property
    def subword_vectors(self) -> nn.Embedding:
        vectors: nn.Embedding = self.encoder.get_input_embeddings()
        return vectors

    def forward(self, features: Tensor) -> Tensor:
        features = features.long()
        first = torch.where(is_word(features) & (features[:, :, 0] == PADDING), self.unknown, features[:, :, 0])
        subwords = torch.cat([first[:, :, None], features[:, :, 1:SUBWORDS]], dim=2).flatten(1)  # (batch, slots)
        shapes = (features[:, :, -1:] % SPELLING_IDS).expand(-1, -1, SUBWORDS).flatten(1)

        filled = (subwords != PADDING).long()
        places = filled.cumsum(dim=1) * filled  # from 1; empty slots fall on place 0, which the start mark takes
        end = filled.sum(dim=1, keepdim=True) + 1
        place = torch.arange(end.max() + 1, device=features.device)[None, :]  # type: ignore[call-overload]
        blank = torch.zeros_like(place + end)  # (batch, places)
        ids = blank.scatter(1, places, subwords)
        ids = torch.where(place == 0, self.start, torch.where(place == end, self.end, ids))

        vectors = self.subword_vectors(ids) + self.shapes(blank.scatter(1, places, shapes * filled))
        states = self.encoder(inputs_embeds=vectors, attention_mask=hide_padding(place <= end)).last_hidden_state
        scores: Tensor = self.classify(states)  # (batch, places, tags)
        return scores.gather(1, places[:, ::SUBWORDS, None].expand(-1, -1, scores.size(2)))  # (batch, words, tags)
