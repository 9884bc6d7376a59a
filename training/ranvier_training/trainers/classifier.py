"""Fits a classifier of fixed-size inputs, by the rule that suits its network."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from ranvier_training.descent import GradientDescent
from ranvier_training.fit import Batch, Learner, Run, Schedule, fit, in_batches, predict
from ranvier_training.networks.losses import LOSSES, LossName
from ranvier_training.networks.perceptron import Perceptron, PerceptronRule
from ranvier_training.trainers.trained import accuracy

SMOOTHING = 0.03  # of the wanted probability is spread over all the classes, so that scores stay finite


def fit_classifier(
    network: nn.Module,
    train: Batch,
    validation: Batch | None,
    schedule: Schedule,
    run: Run,
    checkpoint: Path,
    *,
    loss: LossName = "cross-entropy",
    vary: Callable[[Tensor], Tensor] = lambda inputs: inputs,
    keep_best: bool = True,
) -> list[float]:
    """Returns each epoch's validation accuracy. With no validation data, the last epoch's weights are kept."""
    examples = train[0].to(run.device), train[1].to(run.device)
    _lay_out_for_speed(network)

    def draw_epoch() -> list[Batch]:
        return [(vary(x), y) for x, y in in_batches(examples, schedule.batch_size, shuffle=schedule.shuffle)]

    def validate() -> float:
        return accuracy_on(network, validation) if validation else 0

    return fit(
        network, _learner(network, loss, schedule), draw_epoch, validate, schedule, run, checkpoint, keep_best=keep_best
    )


def accuracy_on(network: nn.Module, examples: Batch) -> float:
    inputs, labels = zip(*in_batches(examples, 500), strict=True)
    return accuracy(predict(network, inputs), labels)


def _lay_out_for_speed(network: nn.Module) -> None:
    """Convolution and pooling run several times faster with the channels last."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    # On a processor without AVX-512, PyTorch's gradient for such a layer then writes outside its memory.
    if not any(each.kernel_size == (1, 1) != each.stride and each.in_channels % 8 for each in layers):
        for layer in layers:
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)


def _learner(network: nn.Module, loss: LossName, schedule: Schedule) -> Learner:
    if isinstance(network, Perceptron):
        return PerceptronRule(network, schedule.learning_rate)

    def measure(scores: Tensor, labels: Tensor) -> Tensor:
        classes = scores.size(1)
        return LOSSES[loss](scores, (1 - SMOOTHING) * nn.functional.one_hot(labels, classes) + SMOOTHING / classes)

    return GradientDescent(network, measure, schedule)
