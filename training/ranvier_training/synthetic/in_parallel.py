"""Generates examples on every core. Each chunk has its own seed, so the number of cores changes nothing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import cv2
from torch.utils.data import DataLoader

from ranvier.settings import core_count

Example = TypeVar("Example")


def in_parallel(generate: Callable[[int], list[Example]], seeds: Sequence[int]) -> Iterator[Example]:
    workers = min(core_count(), len(seeds)) - 1
    cv2.setNumThreads(0)  # its threads do not survive a fork, and only slow down pictures this small
    chunks: Any = seeds  # PyTorch's types know only batches, and this hands over one seed at a time
    make: Any = generate
    for chunk in DataLoader(chunks, batch_size=None, collate_fn=make, num_workers=workers + bool(workers)):
        yield from chunk
