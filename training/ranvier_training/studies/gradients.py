"""Gradients over a long way: back through the steps of a recurrent network, and through the layers of a deep one."""

from dataclasses import dataclass

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from ranvier_training.fit import Run, Schedule
from ranvier_training.networks.resnet import ResNetOptions
from ranvier_training.networks.rnn import RowReader, RowReaderOptions
from ranvier_training.study import Measures, Results, Study, curves, starting
from ranvier_training.trainers.classifier import accuracy_on, fit_classifier
from ranvier_training.trainers.digit_data import plain_mnist

STEPS = 60


@dataclass(frozen=True)
class Recall:
    """The first of 60 symbols must be named after the last."""

    cell: RowReaderOptions
    keeping_bias: float = 0  # on the gate that keeps the state: LSTM's forget gate, GRU's update gate


def trial(arm: Recall | ResNetOptions, run: Run, is_quick: bool) -> Measures:
    return (_through_time if isinstance(arm, Recall) else _through_depth)(arm, run, is_quick)  # type: ignore[arg-type]


def _through_time(arm: Recall, run: Run, is_quick: bool) -> Measures:
    network = RowReader(arm.cell)
    if arm.keeping_bias:  # PyTorch stacks the gates, and in both cells this one is the second
        network.get_parameter("recurrent.bias_hh_l0").data[arm.cell.hidden : 2 * arm.cell.hidden] = arm.keeping_bias
    symbols = torch.randint(10, (300 if is_quick else 20_000, STEPS))
    inputs, first = nn.functional.one_hot(symbols, STEPS).float().flatten(1), symbols[:, 0]
    train, test = (inputs[250:], first[250:]), (inputs[:250], first[:250])
    before = _gradient_by_distance(network, *test)
    schedule = Schedule(epochs=1 if is_quick else 6, batch_size=64, learning_rate=3e-3, weight_decay=0)
    fit_classifier(network.to(run.device), train, None, schedule, run, run.checkpoint(arm, is_quick))
    return {
        "log10 of the gradient at the first step over the last, untrained": before[-1],
        "the same, trained": _gradient_by_distance(network.cpu(), *test)[-1],
        "recalled, %": 100 * accuracy_on(network, test),
        "gradient": before,
    }


def _gradient_by_distance(network: nn.Module, inputs: Tensor, labels: Tensor) -> list[float]:
    inputs = inputs.double().requires_grad_()  # float32 could not hold numbers this small
    (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(network.double()(inputs), labels), inputs)
    network.float()
    sizes = gradient.reshape(len(inputs), STEPS, -1).norm(dim=2).mean(dim=0).flip(0)
    return torch.log10(sizes / sizes[0]).tolist()


def _through_depth(arm: ResNetOptions, run: Run, is_quick: bool) -> Measures:
    train, validation, test = (
        (pixels[: 16 if is_quick else 10_000], labels[: 16 if is_quick else 10_000])
        for pixels, labels in (plain_mnist("train"), plain_mnist("validation"), plain_mnist("test"))
    )
    schedule = Schedule(2 if is_quick else 5, learning_rate=0.1, weight_decay=1e-4, optimiser="momentum", clip=0)
    network = arm.build().to(run.device)
    scores = fit_classifier(network, train, validation, schedule, run, run.checkpoint(arm, is_quick), keep_best=False)
    return {
        "training accuracy, %": 100 * accuracy_on(network, train),
        "test accuracy, %": 100 * accuracy_on(network, test),
        "validation": [100 * score for score in scores],
    }


def plot(figure: Figure, results: Results) -> None:
    time, depth = figure.subplots(1, 2)
    curves(
        time,
        starting(results, "time: "),
        "gradient",
        range(STEPS),
        xlabel="steps back",
        ylabel="log10 gradient, untrained",
    )
    curves(depth, starting(results, "depth: "), "validation", xlabel="epoch", ylabel="validation accuracy, %")


ARMS = {
    **{f"time: {cell}": Recall(RowReaderOptions(cell, hidden=64, side=STEPS)) for cell in ("plain", "lstm", "gru")},
    **{
        f"time: {cell}, gate starts open": Recall(RowReaderOptions(cell, hidden=64, side=STEPS), 4)
        for cell in ("lstm", "gru")
    },
    **{
        f"depth: {kind}, {6 * blocks + 2} layers": ResNetOptions(
            widths=(8, 16, 32), blocks=blocks, residual=kind == "residual"
        )
        for kind in ("plain", "residual")
        for blocks in (1, 3, 9)
    },
}
STUDY = Study("Vanishing gradients", ARMS, trial, plot)
