"""Teaches an encoder-decoder to translate French into English."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

import torch
from pydantic import PositiveInt
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from torch import Tensor, nn

from ranvier.inputs.french.names import LEXICON
from ranvier.inputs.french.placeholders import PLACEHOLDER
from ranvier.inputs.subwords import LONGEST_OUTPUT, MARKS, PADDING, numbered, padded, without_marks
from ranvier.manifest import Manifest
from ranvier.runtime.signature import Array
from ranvier_training.datasets import parallel
from ranvier_training.datasets.parallel import Pair
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit, shuffled
from ranvier_training.networks.translator import Translator
from ranvier_training.synthetic.sentences import PHRASEBOOK, phrasebook_words, varied
from ranvier_training.trainers.calibrate import calibrate
from ranvier_training.trainers.pair_data import by_sentence, learn_lexicon, with_placeholders
from ranvier_training.trainers.trained import IGNORED, TrainedTranslator, refuse_own_data
from ranvier_training.trainers.word_data import group_by_length
from ranvier_training.weights import start_from

LEAST_USES = 2  # sentences; a network that met a word only once takes it for another that looks like it


class TranslatorOptions(Protocol):
    def build(self, subwords: int) -> Translator: ...


@dataclass(frozen=True)
class Translate:
    description: str = field(repr=False)
    network: TranslatorOptions
    schedule: Schedule  # its batch size counts subwords
    subwords: PositiveInt = 8000

    def for_run(self, run: Run) -> Self:
        refuse_own_data(run)
        return self

    def train(self, run: Run) -> TrainedTranslator:
        pairs, held_out = (list(by_sentence(parallel.tatoeba()[split])) for split in ("train", "validation"))
        every_word = learn_lexicon(pairs, least_uses=1)
        examples, validation = (list(with_placeholders(each, every_word)) for each in (pairs, held_out))
        examples = list(varied(examples))
        tokenizer = learn_subwords(examples, self.subwords)
        network = self.learn(examples, validation, tokenizer, run)
        lexicon = learn_lexicon(pairs, LEAST_USES, phrasebook_words())
        files = {"tokenizer.json": tokenizer.to_str(), LEXICON: "\n".join(sorted(lexicon.entries))}
        manifest = Manifest(
            format=1,
            task="translate",
            description=self.description,
            preparation="placeholders",
            calibration=calibrate(network, tokenizer, lexicon, held_out, run),
            data=[parallel.TATOEBA, PHRASEBOOK],
        )
        return TrainedTranslator(
            network, tokenizer, validation, manifest, {name: text.encode() for name, text in files.items()}
        )

    def learn(self, pairs: Sequence[Pair], held_out: Sequence[Pair], tokenizer: Tokenizer, run: Run) -> Translator:
        torch.manual_seed(run.seed)
        network = self.network.build(tokenizer.get_vocab_size()).to(run.device)
        network.is_placeholder[placeholder_ids(tokenizer)] = 1
        start_from(network, run.start_from)
        checkpoint = run.checkpoint(self, len(pairs), sorted(tokenizer.get_vocab().items()))
        _fit(
            network,
            _Sentences(pairs, tokenizer, run),
            _Sentences(held_out, tokenizer, run),
            self.schedule,
            run,
            checkpoint,
        )
        return network


def learn_subwords(pairs: Sequence[Pair], size: int) -> Tokenizer:
    """Byte-pair encoding over both languages: start from bytes, and keep joining the commonest two neighbours."""
    respell = {"[’‘ʼ`´]": "'", r"«\s*|\s*»|[“”„]": '"', r"\s+": " ", r" (?=[?!:;])|\p{Cf}": ""}
    respell[rf"(?<=\S)(?={PLACEHOLDER.pattern})"] = " "  # so that each placeholder is one and the same subword
    steps = [normalizers.Replace(Regex(pattern), plain) for pattern, plain in respell.items()]
    alone = pre_tokenizers.Split(Regex(rf" ?(?:\d|{PLACEHOLDER.pattern})"), "isolated")  # and so easy to copy
    by_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False)

    def around(model: models.Model) -> Tokenizer:
        tokenizer = Tokenizer(model)
        tokenizer.normalizer = normalizers.Sequence(
            [*steps, normalizers.NFKC(), normalizers.Strip(), normalizers.Prepend(" ")]
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([alone, by_bytes])
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer

    learning = around(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=MARKS, initial_alphabet=by_bytes.alphabet(), show_progress=False
    )
    learning.train_from_iterator((sentence for pair in pairs for sentence in pair), trainer)
    return around(learning.model)  # the marks keep their numbers, but a text that spells one out stays text


def placeholder_ids(tokenizer: Tokenizer) -> list[int]:
    return [number for number in range(tokenizer.get_vocab_size()) if PLACEHOLDER.search(tokenizer.decode([number]))]


def search_in_batches(sources: Sequence[list[int]], search: Callable[[Array], Any], subwords: int) -> list[list[int]]:
    """`search` gives the subwords of a padded batch's translations."""
    found: dict[int, list[int]] = {}
    for rows in group_by_length(map(len, sources), subwords, step=8):
        batch = padded([sources[row] for row in rows], max(len(sources[row]) for row in rows))
        found.update(zip(rows, map(without_marks, search(batch).tolist()), strict=True))
    return [found[row] for row in sorted(found)]


class _Sentences:
    def __init__(self, pairs: Sequence[Pair], tokenizer: Tokenizer, run: Run) -> None:
        both = [[numbered(tokenizer, sentence) for sentence in pair] for pair in pairs]
        both = [sides for sides in both if max(map(len, sides)) <= LONGEST_OUTPUT // 2]
        self.lengths = [max(map(len, sides)) for sides in both]
        table = padded([ids for sides in both for ids in sides], max(self.lengths))
        self.table = torch.from_numpy(table).reshape(len(both), 2, -1).long().to(run.device)

    def batches(self, size: int) -> list[Batch]:
        order, batches = shuffled(range(len(self.lengths))), []
        for group in group_by_length((self.lengths[index] for index in order), size, step=2):
            rows = [order[place] for place in group]
            pairs = self.table[rows, :, : max(self.lengths[row] for row in rows)]
            batches.append((pairs, pairs[:, 1].masked_fill(pairs[:, 1] == PADDING, IGNORED)))
        return shuffled(batches)


def _fit(
    network: Translator, train: _Sentences, held_out: _Sentences, schedule: Schedule, run: Run, checkpoint: Path
) -> None:
    def loss(scores: Tensor, targets: Tensor) -> Tensor:
        total = nn.functional.cross_entropy(
            scores.flatten(0, 1), targets.flatten(), label_smoothing=0.1, reduction="sum"
        )
        return total / schedule.batch_size

    @torch.no_grad()
    def subwords_right() -> float:
        right = [
            (network(pairs).argmax(dim=2) == wanted)[wanted != IGNORED] for pairs, wanted in held_out.batches(4000)
        ]
        return torch.cat(right).float().mean().item()

    learner = GradientDescent(network, loss, schedule)
    fit(network, learner, lambda: train.batches(schedule.batch_size), subwords_right, schedule, run, checkpoint)
