"""One neuron computes AND and OR but not XOR, which no line separates; one hidden layer learns it."""

import torch
from matplotlib.figure import Figure

from ranvier_training.fit import Run
from ranvier_training.networks.backpropagation import gradients
from ranvier_training.networks.mlp import MLPOptions
from ranvier_training.networks.neuron import NeuronOptions
from ranvier_training.study import Measures, Results, Study

CORNERS = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]])
GATES = {"AND": [0.0, 0, 0, 1], "OR": [0.0, 1, 1, 1], "XOR": [0.0, 1, 1, 0]}
SQUARE = torch.cartesian_prod(*[torch.linspace(-0.25, 1.25, 40)] * 2)


@torch.no_grad()
def trial(arm: tuple[str, int], run: Run, is_quick: bool) -> Measures:
    wanted, hidden = torch.tensor(GATES[arm[0]]), arm[1]
    neuron, layers = (
        NeuronOptions(inputs=2, activation="step").build(),
        MLPOptions(2, (hidden or 1,), 1, "tanh").build(),
    )
    for step in range(200 if is_quick else 2000):
        if hidden:
            for weight, gradient in gradients(layers, CORNERS, wanted[:, None], "squared").items():
                weight -= 0.15 * gradient
        else:
            neuron.correct(CORNERS[[step % 4]], wanted[[step % 4]], learning_rate=0.1)
    corners, square = ((layers(points)[:, 0] if hidden else neuron(points)) > 0.5 for points in (CORNERS, SQUARE))
    right = int((corners == wanted).sum())
    return {"corners right, of 4": right, "solved, %": 100 * (right == 4), "square": square.reshape(40, 40).tolist()}


def plot(figure: Figure, results: Results) -> None:
    for axes, (arm, trials) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        axes.imshow(
            trials[0]["square"], extent=(-0.25, 1.25) * 2, origin="lower", cmap="coolwarm", alpha=0.35, vmin=0, vmax=1
        )
        axes.scatter(*CORNERS.T, c=GATES[STUDY.arms[arm][0]], cmap="coolwarm", s=120)
        axes.set(title=arm, xticks=(0, 1), yticks=(0, 1))


ARMS = {f"{gate}, one neuron": (gate, 0) for gate in GATES} | {f"XOR, {n} hidden units": ("XOR", n) for n in (2, 4)}
STUDY = Study("One neuron cannot learn XOR", ARMS, trial, plot, repeats=20)
