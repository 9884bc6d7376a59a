"""Sentences as batches of word features, and the noise that makes a text model robust."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from tokenizers import Regex, Tokenizer, models, normalizers
from torch import Tensor, nn

from ranvier.inputs.features import FEATURES, PADDING, SUBWORDS, WordFeatures, pad, plain
from ranvier_training.fit import Batch
from ranvier_training.trainers.trained import IGNORED


class Example(NamedTuple):
    words: list[str]
    targets: Tensor  # for each word a class or a teacher's probabilities; or one class for the whole text


def learn_subwords(words: Iterable[str], endings: int = 600) -> Tokenizer:
    """A WordPiece vocabulary: every word seen twice, the commonest endings, and single characters.

    A rarer word then splits into a known stem and an ending, as unknown words will. The vocabulary is
    counted here because the library's trainers break ties at random, and a resumed run needs the same ids.
    """
    normaliser = normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace(Regex("[1-9]"), "0")])
    counts = Counter(normaliser.normalize_str(plain(word)) for word in words)
    suffixes = Counter(word[-size:] for word in counts for size in range(2, min(len(word) - 2, 7)))
    characters = sorted(set("".join(counts)))
    pieces = ["[PAD]", "[UNK]", *characters, *(word for word, count in counts.most_common() if count >= 2)]
    pieces += ["##" + ending for ending in (*characters, *dict(suffixes.most_common(endings)))]
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normaliser
    return tokenizer


def group_by_length(lengths: Iterable[int], words_per_batch: int, step: int) -> list[list[int]]:
    """Batches of indices, each of sentences whose lengths round up to the same multiple of `step`."""
    groups = defaultdict(list)
    for index, length in enumerate(lengths):
        groups[-(-length // step) * step].append(index)
    return [
        group[start : start + size]
        for length, group in groups.items()
        for size in [max(1, words_per_batch // length)]
        for start in range(0, len(group), size)
    ]


def stack_features(sentences: Sequence[list[str]], features: WordFeatures) -> Tensor:
    return torch.from_numpy(pad([features(words) for words in sentences], max(map(len, sentences))))


def in_batches(examples: Sequence[Example], features: WordFeatures, words_per_batch: int, step: int = 1) -> list[Batch]:
    batches = []
    for indices in group_by_length((len(example.words) for example in examples), words_per_batch, step):
        sentences, targets = zip(*(examples[index] for index in indices), strict=True)
        padded_targets = nn.utils.rnn.pad_sequence(list(targets), batch_first=True, padding_value=IGNORED)
        batches.append((stack_features(sentences, features), padded_targets))
    return batches


def retype(example: Example) -> Example:
    """Now and then, the sentence as people also type it: in one case, or with no full stop."""
    words, targets = example
    case, ending = torch.rand(2).tolist()
    if case < 0.07:
        words = [word.upper() if case < 0.02 else word.lower() for word in words]
    if ending < 0.15 and len(words) > 1 and words[-1] == ".":
        words, targets = words[:-1], targets[: len(words) - 1]
    return Example(words, targets)


def corrupt(features: Tensor, forget_rate: float, swap_rate: float) -> Tensor:
    """Shows some words by their spelling alone, as unknown words will be, and puts another word in the
    place of a few, which leaves only the context to go by."""
    words = features.reshape(-1, FEATURES).clone()
    chance = torch.rand(len(words))
    swapped = chance > 1 - swap_rate
    words[swapped] = words[torch.randperm(len(words))][swapped]
    words[chance < forget_rate, :SUBWORDS] = PADDING
    return words.reshape_as(features)
