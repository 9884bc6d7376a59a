"""The textbook's parts, each held to an independent reference."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Perceptron as ReferencePerceptron
from torch import nn
from torch.testing import assert_close

from ranvier.errors import SetupError
from ranvier_training.descent import OPTIMISERS, GradientDescent
from ranvier_training.fit import Run, Schedule, fit
from ranvier_training.networks import bert
from ranvier_training.networks.attention import Attention, MultiHeadAttention, hide_future, hide_padding
from ranvier_training.networks.backpropagation import gradients
from ranvier_training.networks.beam_search import search
from ranvier_training.networks.cnn import CNNOptions
from ranvier_training.networks.losses import LOSSES
from ranvier_training.networks.mlp import ACTIVATIONS, MLPOptions
from ranvier_training.networks.neuron import NeuronOptions, mcculloch_pitts
from ranvier_training.networks.perceptron import PerceptronOptions, PerceptronRule
from ranvier_training.networks.rnn import RowReaderOptions
from ranvier_training.networks.rnn_translator import RecurrentTranslatorOptions
from ranvier_training.networks.transformer import TransformerOptions
from ranvier_training.networks.transformer_translator import TransformerTranslatorOptions
from ranvier_training.trainers.classifier import accuracy_on, fit_classifier

BITS = list(itertools.product([False, True], repeat=2))
TRANSLATORS = [
    TransformerTranslatorOptions(width=16, heads=2, depth=1, feed_forward=16),
    RecurrentTranslatorOptions(width=16),
    RecurrentTranslatorOptions(width=16, attention="none"),
]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def overlapping_classes():
    labels = torch.arange(200) % 2
    return torch.randn(200, 5) + labels[:, None] * torch.tensor([2.0, 1, 0, 0, 0]) + 1, labels


def test_the_mcculloch_pitts_unit_computes_and_or_and_not():
    assert [mcculloch_pitts(bits, [], 2) for bits in BITS] == [False, False, False, True]
    assert [mcculloch_pitts(bits, [], 1) for bits in BITS] == [False, True, True, True]
    assert [mcculloch_pitts([a], [b], 1) for a, b in BITS] == [False, False, True, False]


@pytest.mark.parametrize(("activation", "low"), [("step", 0), ("sign", -1), ("sigmoid", 0), ("tanh", -1)])
def test_a_neuron_learns_and(activation, low):
    neuron, wanted = NeuronOptions(2, activation).build(), torch.tensor([low, low, low, 1.0])
    for _ in range(400):
        neuron.correct(torch.tensor(BITS).float(), wanted, 0.3)
    assert_close(neuron(torch.tensor(BITS).float()), wanted, atol=0.1, rtol=0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["none", "l1", "l2", "elastic-net"])
def test_the_perceptron_rule_finds_scikit_learn_s_weights_also_from_a_warm_start(penalty, intercept):
    points, labels = overlapping_classes()
    network = PerceptronOptions(5, 2, intercept, averaged=False, penalty=penalty, alpha=0.01, l1_ratio=0.3).build()
    their_penalty = {"none": None, "elastic-net": "elasticnet"}.get(penalty, penalty)
    theirs = ReferencePerceptron(penalty=their_penalty, alpha=0.01, l1_ratio=0.3, fit_intercept=intercept, eta0=0.5)
    theirs.set_params(max_iter=3, tol=None, shuffle=False, warm_start=True)
    for _ in ("cold", "warm"):
        rule = PerceptronRule(network, learning_rate=0.5)
        for _ in range(3):
            rule.update(points, labels, 0)
        theirs.fit(points.double().numpy(), labels.numpy())
        np.testing.assert_allclose(network.weight[1].detach(), theirs.coef_[0], atol=1e-5)
        np.testing.assert_allclose(network.bias[1].item(), theirs.intercept_[0], atol=1e-5)


def test_only_shuffling_makes_the_perceptron_depend_on_the_seed(tmp_path):
    data = overlapping_classes()

    def weights(seed, shuffle):
        network, run = PerceptronOptions(5, 2).build(), Run(tmp_path, seed)
        fit_classifier(network, data, None, Schedule(2, shuffle=shuffle), run, run.checkpoint(shuffle))
        return network.weight

    assert [torch.equal(weights(0, shuffle), weights(1, shuffle)) for shuffle in (False, True)] == [True, False]


@pytest.mark.parametrize(("tolerance", "epochs", "best"), [(0, 6, 4), (0.05, 4, 4)])
def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, tolerance, epochs, best):
    network, scores = PerceptronOptions(1, 2).build(), iter(enumerate([0.5, 0.7, 0.71, 0.72, 0.6, 0.6, 0.9], start=1))

    def validate():
        epoch, score = next(scores)
        network.bias.data.fill_(epoch)
        return score

    schedule, batches = Schedule(7, patience=2, tolerance=tolerance), [(torch.ones(1, 1), torch.tensor([1]))]
    seen = fit(network, PerceptronRule(network, 1), lambda: batches, validate, schedule, Run(tmp_path), tmp_path / "a")
    assert (len(seen), network.bias[0]) == (epochs, best)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_chain_rule_agrees_with_autograd_per_sample_and_accumulated(activation, loss):
    network, inputs, wanted = MLPOptions(4, (5, 3), 3, activation).build(), torch.randn(3, 4), torch.eye(3)
    LOSSES[loss](network(inputs), wanted).backward()
    accumulated = gradients(network, inputs, wanted, loss)
    per_sample = [gradients(network, inputs[[row]], wanted[[row]], loss) for row in range(3)]
    for weight in network.parameters():
        assert_close(accumulated[weight], weight.grad)
        assert_close(sum(each[weight] for each in per_sample) / 3, weight.grad)


@pytest.mark.parametrize(
    ("optimiser", "loss"),
    [*((name, "cross-entropy") for name in OPTIMISERS), ("adam", "squared"), ("adam", "absolute")],
)
def test_each_optimiser_and_loss_learns(tmp_path, optimiser, loss):
    data, network = overlapping_classes(), MLPOptions(5, (16,), 2, "prelu", dropout=0.1).build()
    schedule = Schedule(12, 10, 0.1 if optimiser in ("sgd", "adagrad") else 0.02, 0.001, optimiser)
    fit_classifier(network, data, None, schedule, Run(tmp_path), tmp_path / "a", loss=loss)
    assert accuracy_on(network, data) > 0.8


@pytest.mark.parametrize(("clip", "decay", "expected"), [(0, 0, -9), (2, 0, 0.8), (2, 1, 0.7)])
def test_a_step_is_clipped_and_decayed(clip, decay, expected):
    network = nn.Linear(1, 1, bias=False)
    nn.init.ones_(network.weight)
    learner = GradientDescent(network, lambda y, _: 100 * y.sum(), Schedule(1, 1, 0.1, decay, "sgd", clip))
    learner.update(torch.ones(1, 1), torch.ones(1), progress=0.05)  # the top of the warm-up
    assert network.weight.item() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("pooling", "expected"), [("max", 4), ("average", 1)])
def test_pooling(pooling, expected):
    pool = next(layer for layer in CNNOptions(pooling=pooling).build() if "Pool" in type(layer).__name__)
    assert pool(torch.tensor([[[0.0, 4], [0, 0]]])) == expected


@pytest.mark.parametrize("cell", ["plain", "lstm", "gru"])
def test_truncation_cuts_the_gradient_but_not_the_state(cell):
    network, pixels = RowReaderOptions(cell, 8, depth=2, truncation=5).build(), torch.rand(2, 784, requires_grad=True)
    scores = network(pixels)
    scores.sum().backward()
    assert pixels.grad.reshape(2, 28, 28).abs().sum(dim=(0, 2)).nonzero().flatten().tolist() == list(range(23, 28))
    assert_close(network.eval()(pixels), scores)
    with pytest.raises(SetupError, match="one direction"):
        RowReaderOptions(cell, bidirectional=True, truncation=5).build()


def test_the_worked_example_of_self_attention():
    x = torch.tensor([[1.0, 0, 1, 0], [0, 2, 0, 2], [1, 1, 1, 1]])
    queries = x @ torch.tensor([[1.0, 0, 1], [1, 0, 0], [0, 0, 1], [0, 1, 1]])
    keys = x @ torch.tensor([[0.0, 0, 1], [1, 1, 0], [0, 1, 0], [1, 1, 0]])
    values = x @ torch.tensor([[0.0, 2, 0], [0, 3, 0], [1, 0, 3], [1, 1, 0]])
    assert Attention(3, "dot")(queries, keys, values, None)[0][0].tolist() == pytest.approx(
        [1.9366, 6.6831, 1.5951], abs=1e-4
    )
    assert Attention(3, "dot", hard=True)(queries, keys, values, None)[0][0].tolist() == [2, 7, 1.5]


@pytest.mark.parametrize("kind", ["additive", "dot", "scaled-dot", "bilinear"])
def test_each_score_is_its_formula(kind):
    attend, queries, keys = Attention(4, kind), torch.randn(2, 4), torch.randn(3, 4)
    formula = {
        "dot": lambda q, k: q @ k,
        "scaled-dot": lambda q, k: q @ k / 2,
        "bilinear": lambda q, k: k @ attend.w.weight @ q,
        "additive": lambda q, k: (
            attend.v.weight[0] @ torch.tanh(attend.w.weight @ q + attend.u.weight @ k + attend.u.bias)
        ),
    }[kind]
    assert_close(attend.score(queries, keys), torch.tensor([[formula(q, k).item() for k in keys] for q in queries]))


def test_hard_attention_takes_one_value_and_still_learns():
    queries, values = torch.randn(2, 4, requires_grad=True), torch.randn(3, 4)
    mixed, _ = Attention(4, hard=True)(queries, values, values, None)
    assert_close(mixed, values[(queries @ values.T).argmax(dim=1)])
    assert torch.autograd.grad(mixed.sum(), queries)[0].abs().min() > 0


@pytest.mark.parametrize("is_causal", [False, True])
def test_multi_head_attention_agrees_with_pytorch_s(is_causal):
    ours, theirs = MultiHeadAttention(8, 2), nn.MultiheadAttention(8, 2, batch_first=True)
    projections = ours.to_query, ours.to_key, ours.to_value
    theirs.in_proj_weight.data = torch.cat([each.weight for each in projections])
    theirs.in_proj_bias.data = torch.cat([each.bias for each in projections])
    theirs.out_proj.load_state_dict(ours.combine.state_dict())
    x, is_word = torch.randn(2, 5, 8), torch.arange(5) < torch.tensor([[5], [3]])
    source, future = (x, torch.ones(5, 5).triu(1).bool()) if is_causal else (torch.randn(2, 5, 8), None)
    bias = hide_padding(is_word) + is_causal * hide_future(0, 5, x.device)
    expected = theirs(x, source, source, ~is_word, attn_mask=future, average_attn_weights=False)
    assert_close(ours(x, *ours.keys_and_values(source), bias), expected)


@pytest.mark.parametrize("positions", ["none", "sinusoidal", "learned"])
def test_without_positions_a_sentence_is_a_set(positions):
    network = TransformerOptions(width=16, heads=2, depth=1, positions=positions, distances=False).build(50, 3).eval()
    words = torch.randint(1, 50, (1, 4, 12))
    assert torch.allclose(network(words.flip(1)).flip(1), network(words), atol=1e-5) == (positions == "none")


@pytest.mark.parametrize("options", TRANSLATORS)
def test_decoding_by_steps_with_a_cache_is_decoding_at_once(options):
    network, source, target = (
        options.build(30).eval(),
        torch.tensor([[5, 6, 7, 2], [8, 2, 0, 0]]),
        torch.randint(3, 30, (2, 4)),
    )
    memory, state = network.encode(source)
    at_once = network.decode(target, memory, state)[0]
    for step in range(4):
        vectors, _, state = network.decode(target[:, [step]], memory, state)
        assert_close(vectors[:, 0], at_once[:, step], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("options", TRANSLATORS)
def test_a_beam_of_one_is_greedy_and_a_sentence_s_search_ignores_its_neighbours(options):
    network, sources = replace(options, dropout=0).build(30).eval(), torch.tensor([[5, 6, 7, 2], [8, 2, 0, 0]])
    (found,), *_ = search(network, sources[:1], 1)
    padded_source = nn.functional.pad(sources[0], (0, len(found) - 4))
    assert network(torch.stack([padded_source, found])[None])[0].argmax(dim=1).tolist() == found.tolist()
    (alone,), together = search(network, sources[1:, :2], 3)[0], search(network, sources, 3)[0][1]
    assert together[together != 0].tolist() == alone[alone != 0].tolist()


def test_bert_hides_its_share_of_the_words_and_no_others():
    torch.manual_seed(0)
    features, may_hide = torch.randint(2, 1000, (100, 100, 3)), torch.arange(100).expand(100, -1) > 0
    shown, is_chosen = bert.hide_words(features, may_hide, torch.ones(3, dtype=torch.long))
    is_masked, is_changed = (shown == 1).all(dim=2), (shown != features).any(dim=2)
    assert not is_chosen[:, 0].any()
    assert not (is_changed & ~is_chosen).any()
    shares = [is_chosen.sum() / 9900, is_masked.sum() / is_chosen.sum(), is_changed.sum() / is_chosen.sum()]
    assert shares == pytest.approx([0.15, 0.8, 0.9], abs=0.03)


def toy_bert(loss_of, draw):
    torch.manual_seed(0)
    options = TransformerOptions(embedding=32, width=32, heads=4, depth=2, feed_forward=32, embedding_dropout=0)
    network = bert.Bert(options, ids=10, vocabulary=10)
    optimiser = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(200):
        optimiser.zero_grad()
        loss_of(network, *draw()).backward()
        optimiser.step()
    return network, *draw()


def as_pairs(words, first_length):
    return torch.stack([(torch.arange(words.size(1)) >= first_length).expand_as(words), words], dim=2)


def test_bert_learns_a_hidden_word_and_whether_two_texts_belong_together():
    def draw():
        """Each text is one word again and again, and 2 is the mask."""
        first, follows = torch.randint(3, 5, (64,)), torch.randint(2, (64,))
        second, start = torch.where(follows == 1, first, 7 - first), torch.ones_like(first)
        words = torch.stack([start, first, start + 1, second, second], dim=1)
        return as_pairs(words, 3), torch.stack([follows, -start, first, -start, -start], dim=1)

    network, pairs, targets = toy_bert(lambda network, x, y: network.pretraining_loss(network(x), y), draw)
    states = network(pairs)
    assert torch.equal(network.follows(states[:, 0]).argmax(dim=1), targets[:, 0])
    assert torch.equal(network.body.classify(states[:, 2]).argmax(dim=1), targets[:, 2])


def test_berts_span_head_learns_to_point_at_what_is_asked():
    def draw():
        """The answer is the asked word and the one after it."""
        asked, place = torch.randint(3, 5, (64,)), torch.randint(2, 7, (64,))
        words = (7 - asked)[:, None].repeat(1, 8)
        words[:, 0], words[:, 1], words[torch.arange(64), place] = 1, asked, asked
        return as_pairs(words, 2), torch.stack([place, place + 1], dim=1)

    network, pairs, spans = toy_bert(lambda network, x, y: bert.span_loss(network.span_scores(x), y), draw)
    assert torch.equal(bert.best_span(network.span_scores(pairs)), spans)
