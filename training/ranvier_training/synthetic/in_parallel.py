"""Generates examples on every core. Each chunk has its own seed, so the number of cores changes nothing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
from torch.utils.data import DataLoader

from ranvier.settings import core_count
from ranvier.system import START_METHOD


def in_parallel[Example](generate: Callable[[int], list[Example]], seeds: Sequence[int]) -> Iterator[Example]:
    workers = min(core_count(), len(seeds))
    cv2.setNumThreads(0)  # its threads do not survive a fork, and only slow down pictures this small
    chunks: Any = seeds  # PyTorch's types know only batches, and this hands over one seed at a time
    make: Any = generate
    processes: dict[str, Any] = {"num_workers": workers, "multiprocessing_context": START_METHOD} if workers > 1 else {}
    for chunk in DataLoader(chunks, batch_size=None, collate_fn=make, **processes):
        yield from chunk
