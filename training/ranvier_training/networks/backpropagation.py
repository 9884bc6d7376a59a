"""Back-propagation written out: the chain rule, from the loss back through each layer of an MLP.

Autograd does the same for every other network here, and the tests hold the two to each other.
"""

import torch
from torch import Tensor, nn

from ranvier_training.networks.losses import LossName


@torch.no_grad()
def gradients(network: nn.Sequential, inputs: Tensor, wanted: Tensor, loss: LossName) -> dict[Tensor, Tensor]:
    """∂loss/∂parameter, by parameter. One row gives a per-sample update; several, an accumulated one."""
    values = [inputs]
    for layer in network:
        values.append(layer(values[-1]))

    found: dict[Tensor, Tensor] = {}
    delta = _loss_gradient(values[-1], wanted, loss) / len(inputs)  # ∂loss/∂y, for the layer in hand
    for layer, x, y in reversed(list(zip(network, values, values[1:], strict=False))):
        match layer:
            case nn.Linear():  # y = x Wᵀ + b
                found[layer.weight], found[layer.bias] = delta.T @ x, delta.sum(dim=0)
                delta = delta @ layer.weight
            case nn.Sigmoid():
                delta = delta * y * (1 - y)
            case nn.Tanh():
                delta = delta * (1 - y**2)
            case nn.ReLU():
                delta = delta * (x > 0)
            case nn.LeakyReLU():
                delta = torch.where(x > 0, delta, delta * layer.negative_slope)
            case nn.PReLU():
                found[layer.weight] = (delta * x.clamp(max=0)).sum().reshape(1)
                delta = torch.where(x > 0, delta, delta * layer.weight)
            case _:
                raise TypeError(f"no derivative is written for {layer}")
    return found


def _loss_gradient(scores: Tensor, wanted: Tensor, loss: LossName) -> Tensor:
    match loss:
        case "cross-entropy":
            return scores.softmax(dim=1) - wanted
        case "squared":
            return 2 * (scores - wanted)
        case "absolute":
            return (scores - wanted).sign()
