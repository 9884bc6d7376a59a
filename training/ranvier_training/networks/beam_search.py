"""Beam search: keep the few likeliest beginnings of a translation, and extend each by a subword at a time.

The search is all tensors, so that it can be exported as one loop inside the ONNX graph.
"""

import torch
from torch import Tensor

from ranvier.inputs.subwords import END, LONGEST_OUTPUT, PADDING, START, WIDEST_BEAM
from ranvier_training.networks.attention import HIDDEN
from ranvier_training.networks.translator import Tensors, Translator


def begin(network: Translator, source: Tensor, beam: Tensor) -> tuple[Tensors, Tensors]:
    """What stays fixed in a search, and what each step changes. Only the shape of `beam` counts: (sentences, width)."""
    sentence = torch.arange(beam.size(0), device=beam.device)[:, None].expand_as(beam).flatten()  # of each hypothesis
    memory, state = ([each[sentence] for each in part] for part in network.encode(source))
    longest = (2 * (source != PADDING).sum(dim=1, keepdim=True) + 6).clamp(max=LONGEST_OUTPUT)
    rank = torch.arange(WIDEST_BEAM, device=beam.device)[torch.arange(beam.size(1))]  # fails on a wider beam
    is_first = rank.expand_as(beam) == 0
    only_first = torch.where(is_first, 0.0, HIDDEN)  # or every hypothesis would be the same one
    subwords = torch.full_like(sentence[:, None], START)
    alignment = torch.zeros_like(source[sentence][:, None, :], dtype=torch.float32)
    placeholders = network.is_placeholder[source].long().sum(dim=1, keepdim=True)
    fixed = [only_first, longest, placeholders, *memory]
    return fixed, [subwords, alignment, only_first, torch.zeros_like(is_first), *state]


def advance(network: Translator, fixed: Tensors, changing: Tensors) -> tuple[Tensor, Tensors]:
    """Whether any search is still going, and the hypotheses one subword longer, each sentence's best first."""
    only_first, longest, placeholders, *memory = fixed
    subwords, alignment, likelihood, ended, *state = changing
    sentences, width = likelihood.size(0), likelihood.size(1)

    vectors, weights, state = network.decode(subwords[:, -1:], memory, state)
    gains, options = network.score(vectors).log_softmax(dim=2).reshape(sentences, width, -1).topk(width)
    owes = network.is_placeholder[subwords].long().sum(dim=1).reshape(sentences, width) < placeholders
    gains = torch.where(owes[:, :, None] & (options == END), HIDDEN, gains)  # it may not end with a value left out
    # A hypothesis that has ended has one way on: padding, at no cost.
    gains = torch.where(ended[:, :, None], only_first[:, None, :], gains)  # (sentences, hypotheses, options)
    options = torch.where(ended[:, :, None], PADDING, options)

    totals = likelihood[:, :, None] + gains
    lengths = (subwords != PADDING).sum(dim=1).reshape(sentences, width, 1) - ended[:, :, None].long()
    chosen = (totals / lengths).flatten(1).topk(width).indices  # by the mean, or short ones would always win
    parents = (chosen // width + width * torch.arange(sentences, device=chosen.device)[:, None]).flatten()
    latest = options.flatten(1).gather(1, chosen)

    ended = (latest == END) | (latest == PADDING)
    ended = ended | ended[:, :1] | (subwords.size(1) >= longest)  # a sentence is done once its best has ended
    subwords = torch.cat([subwords[parents], latest.reshape(-1, 1)], dim=1)
    alignment = torch.cat([alignment, weights.float()], dim=1)[parents]
    state = [each[parents] for each in state]
    return (~ended).sum() > 0, [subwords, alignment, totals.flatten(1).gather(1, chosen), ended, *state]


def conclude(subwords: Tensor, alignment: Tensor, likelihood: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """By sentence and hypothesis: subwords (steps), where each step looked (steps, source), and the log-probability."""
    sentences, width = likelihood.size(0), likelihood.size(1)
    looked = alignment[:, 1:].reshape(sentences, width, -1, alignment.size(2))
    return subwords[:, 1:].reshape(sentences, width, -1), looked, likelihood + 0  # an output needs a node of its own


@torch.no_grad()
def search(network: Translator, source: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """Of each sentence's best hypothesis."""
    beam = source.new_zeros(len(source), width)
    fixed, changing = begin(network, source, beam)
    goes_on = torch.tensor(True)
    while goes_on:
        goes_on, changing = advance(network, fixed, changing)
    subwords, alignment, likelihood = conclude(*changing[:3])
    return subwords[:, 0], alignment[:, 0], likelihood[:, 0]
