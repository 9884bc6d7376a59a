"""What BERT's pre-training on plain text is worth to a tagger, by how many labelled sentences there are."""

import copy
import random
from collections import Counter
from itertools import islice

import torch
from matplotlib.figure import Figure

from ranvier.inputs.features import WordFeatures
from ranvier_training.datasets import treebank, wikipedia
from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Run, Schedule, fit, predict, repeated, shuffled
from ranvier_training.networks.bert import MASK, SEPARATOR, START, Bert, hide_words
from ranvier_training.networks.transformer import TransformerOptions
from ranvier_training.study import Measures, Results, Study, curves
from ranvier_training.trainers.tag_words import as_examples
from ranvier_training.trainers.tagger import Noise, fit_tagger
from ranvier_training.trainers.trained import IGNORED, accuracy
from ranvier_training.trainers.word_data import group_by_length, in_batches, learn_subwords, stack_features

NETWORK = TransformerOptions(embedding=64, width=96, heads=8, depth=3, feed_forward=256, embedding_dropout=0)
SIZES = (100, 1000, 12_544)  # labelled sentences; the last is all of them
VOCABULARY = 4000  # of the words that may be hidden
LONGEST = 40  # words of a sentence
LEAST_EPOCH = 2000  # sentences


def trial(sentences_to_read: int, run: Run, is_quick: bool) -> Measures:
    """Both arms have the same network and subwords. Each keeps its last weights: few labels leave no validation set."""
    train, test = (treebank.parts_of_speech(split)[: 40 if is_quick else None] for split in ("train", "test"))
    sample = list(islice(wikipedia.sentences(), 100 if is_quick else 40_000))
    features = WordFeatures(learn_subwords(word for words in sample for word in words))
    bert = Bert(NETWORK, features.id_count, VOCABULARY).to(run.device)
    if sentences_to_read:
        text = sample if is_quick else list(islice(wikipedia.sentences(), sentences_to_read))
        _pretrain(bert, [words[:LONGEST] for words in text], features, run)

    tags = sorted({tag for sentence in train for tag in sentence.tags})
    tested = in_batches(as_examples(test, tags), features, 800, step=8)
    inputs, targets = zip(*tested, strict=True)
    schedule, scores = Schedule(epochs=1 if is_quick else 4, batch_size=800, learning_rate=3e-3), []
    for size in SIZES:
        chosen = as_examples(random.Random(run.seed).sample(train, min(size, len(train))), tags)
        examples = repeated(chosen, 1 if is_quick else LEAST_EPOCH)
        tagger, checkpoint = (
            copy.deepcopy(bert).as_tagger(len(tags)).to(run.device),
            run.checkpoint(sentences_to_read, size, is_quick),
        )
        watched = in_batches(chosen[:50], features, 800)  # for the progress bar alone
        fit_tagger(tagger, features, examples, watched, Noise(), schedule, run, checkpoint, keep_best=False)
        scores.append(100 * accuracy(predict(tagger, inputs), targets))
    return {f"accuracy with {size:,}, %": score for size, score in zip(SIZES, scores, strict=True)} | {"curve": scores}


def _pretrain(bert: Bert, text: list[list[str]], features: WordFeatures, run: Run) -> None:
    commonest = Counter(word.lower() for words in text for word in words).most_common(VOCABULARY)
    numbers = {word: number for number, (word, _) in enumerate(commonest)}
    mask, schedule = torch.tensor(features([MASK])[0]), Schedule(epochs=1, batch_size=2500, learning_rate=3e-3)

    def batch_of(pairs: list[tuple[list[str], list[str], bool]]) -> Batch:
        texts = [[START, *first, SEPARATOR, *second] for first, second, _ in pairs]
        words = torch.tensor([[numbers.get(word.lower(), IGNORED) for word in each] for each in texts])
        shown, is_chosen = hide_words(stack_features(texts, features), words != IGNORED, mask)
        targets = words.masked_fill(~is_chosen, IGNORED)
        targets[:, 0] = torch.tensor([follows for *_, follows in pairs])
        is_second = torch.arange(words.size(1)) >= torch.tensor([[len(first) + 2] for first, *_ in pairs])
        return torch.cat([is_second[:, :, None].int(), shown], dim=2), targets

    def draw_epoch() -> list[Batch]:
        """Neighbours in the text follow each other, except at the end of a paragraph."""
        firsts, seconds = text[::2], text[1::2]
        follows = (torch.rand(len(seconds)) < 0.5).tolist()
        pairs = [
            (first, second if is_next else other, is_next)
            for first, second, other, is_next in zip(firsts, seconds, shuffled(seconds), follows, strict=False)
        ]
        groups = group_by_length((len(a) + len(b) + 2 for a, b, _ in pairs), schedule.batch_size, step=1)
        return shuffled([batch_of([pairs[index] for index in group]) for group in groups])

    learner = GradientDescent(bert, bert.pretraining_loss, schedule)
    fit(bert, learner, draw_epoch, lambda: 0.0, schedule, run, run.checkpoint(NETWORK, len(text)))


def plot(figure: Figure, results: Results) -> None:
    labels = {"xlabel": "labelled sentences", "ylabel": "part-of-speech accuracy, %", "xscale": "log"}
    curves(figure.subplots(), results, "curve", SIZES, **labels)


STUDY = Study("What pre-training is worth", {"from scratch": 0, "pre-trained": 400_000}, trial, plot, repeats=2)
