"""What the tasks of text encoders share: the tokenizer, the longest input, and runs of like lengths."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from tokenizers import Encoding

from ranvier.errors import RanvierError, SetupError, TooLarge, attempt
from ranvier.inputs.tokens import Framed, Tokens, words_of_tokens
from ranvier.inputs.words import Span
from ranvier.runtime.model import Model
from ranvier.runtime.model_card import ModelCard
from ranvier.runtime.padding import IDS, MASK, MOST_POSITIONS, TYPES, by_length
from ranvier.runtime.signature import DTYPES, Array
from ranvier.tasks.schemas import InputField, Options
from ranvier.tasks.text_task import TEXTS, Batches, TextTask

USUAL_LONGEST = 512  # tokens, where the folder does not say
_COUNTED_AFTER_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet")  # their first two positions are taken


def card_of(model: Model) -> ModelCard:
    if model.card is None:
        raise SetupError("the task needs a config.json beside the model, with a tokenizer or preprocessor_config.json")
    return model.card


class EncoderTask[Item](TextTask[Item]):
    """What an input becomes depends on the options, so `encode` takes the place of `read`."""

    head: ClassVar[str]  # how the name of a suitable architecture ends
    default_model = ""
    is_encoder = True
    input_count = None
    fields: ClassVar[Sequence[InputField]] = (TEXTS,)

    @classmethod
    def suits(cls, model: Model) -> bool:
        return bool(model.card and model.card.is_for(cls.head) and IDS in model.signature.inputs)

    def load(self) -> None:
        card = self.card = card_of(self.model)
        if unknown := self.model.signature.inputs.keys() - {IDS, MASK, TYPES}:
            raise SetupError(f"the model has an input, '{min(unknown)}', that its tokenizer does not give")
        tokenizer = card.read("tokenizer_config.json")
        self.tokens = Tokens(card.folder, tokenizer)
        positions = card.config.get("max_position_embeddings", USUAL_LONGEST)
        positions -= 2 * (card.config.get("model_type") in _COUNTED_AFTER_PADDING)
        stated = card.read("sentence_bert_config.json").get("max_seq_length") or tokenizer.get("model_max_length")
        self.longest: int = int(min(positions, stated or positions))
        self.question_ids = lru_cache(maxsize=1)(lambda text: self.tokens.encode(text).ids)  # once for all its texts

    def example(self) -> str:
        return "Ranvier is ready."

    def read(self, given: Any) -> Any:
        return given

    def read_with(self, inputs: Sequence[Any], options: Options) -> Iterable[Item | RanvierError]:
        return (x if isinstance(x, RanvierError) else attempt(self.encode, x, options) for x in inputs)

    @abstractmethod
    def encode(self, given: Any, options: Any) -> Item: ...

    def whole(self, *texts: list[int], truncate: bool) -> Framed:
        """One sequence. The longer of two texts is the first to be cut."""
        room = self.longest - self.tokens.marks(len(texts))
        if (excess := sum(map(len, texts)) - room) > 0:
            if not truncate:
                what = "the text has" if len(texts) == 1 else "the query and the text have"
                limit = f"the model's limit is {self.longest:,}; the option truncate=true cuts off the rest"
                raise TooLarge(f"{what} {self.longest + excess:,} tokens; {limit}")
            shorter = min(*map(len, texts), room // 2) if len(texts) == 2 else 0
            longest = max(reversed(range(len(texts))), key=lambda index: len(texts[index]))
            texts = tuple(ids[: room - shorter if index == longest else shorter] for index, ids in enumerate(texts))
        return self.tokens.framed(*texts)

    def batches(self, sequences: Sequence[Framed]) -> Batches:
        lengths, specs = [len(each.ids) for each in sequences], self.model.signature.inputs
        most = self.room(MOST_POSITIONS[self.model.session.provider])
        batches = Batches([], [(0, 0)] * len(sequences))
        for run in by_length(lengths, most, may_pad=bool(self.model.findings.padding)):
            arrays = np.zeros((3, len(run), lengths[run[-1]]), DTYPES[specs[IDS].datatype])
            for row, index in enumerate(run):
                ids, types, _ = sequences[index]
                arrays[0, row, : len(ids)], arrays[1, row, : len(ids)], arrays[2, row, : len(ids)] = ids, 1, types
                batches.places[index] = len(batches.tensors), row
            named = dict(zip((IDS, MASK, TYPES), arrays, strict=True))
            batches.tensors.append(
                {name: named[name].astype(DTYPES[x.datatype], copy=False) for name, x in specs.items()}
            )
        return batches


def windows(length: int, size: int) -> Iterator[slice]:
    """Over that many tokens, each sharing a quarter with the next."""
    overlap = size // 4
    return (slice(start, start + size) for start in range(0, max(1, length - overlap), size - overlap))


def word_spans(text: str, encoding: Encoding) -> dict[int, Span]:
    """By the word's number. Some tokenizers count the space before a word as part of it."""
    spans: dict[int, Span] = {}
    for word, (start, end) in zip(words_of_tokens(encoding), encoding.offsets, strict=True):
        spans[word] = spans.get(word, (start, end))[0], end
    return {word: (end - len(text[start:end].lstrip()), end) for word, (start, end) in spans.items()}


def softmax(scores: Array) -> Array:
    powers = np.exp(scores.astype(np.float64) - scores.max(axis=-1, keepdims=True))
    shares: Array = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(scores: Array) -> Array:
    return (1 + np.tanh(scores.astype(np.float64) / 2)) / 2


def label_shares(card: ModelCard, scores: Array) -> Array:
    is_each_its_own = card.config.get("problem_type") == "multi_label_classification" or len(scores) == 1
    return sigmoid(scores) if is_each_its_own else softmax(scores)
