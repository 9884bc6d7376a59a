"""How wrong a batch of scores is, given the wanted outputs in 0..1. Each is a mean over the batch."""

from collections.abc import Callable
from typing import Literal

from torch import Tensor

type LossName = Literal["cross-entropy", "squared", "absolute"]

LOSSES: dict[LossName, Callable[[Tensor, Tensor], Tensor]] = {
    "cross-entropy": lambda scores, wanted: -(wanted * scores.log_softmax(dim=1)).sum(dim=1).mean(),
    "squared": lambda scores, wanted: (scores - wanted).square().sum(dim=1).mean(),
    "absolute": lambda scores, wanted: (scores - wanted).abs().sum(dim=1).mean(),
}
