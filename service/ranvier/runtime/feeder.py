"""Feeds the parts of one large request to a queue a few at a time, so that other callers get in between."""

from collections.abc import Callable, Sequence
from functools import partial

from ranvier.runtime.signature import Array, Tensors

PARTS_AT_ONCE = 8  # a short text's sentences can then all join those of other texts


class PartFeeder:
    """A class rather than a closure that calls itself, which would be a cycle for the collector to find."""

    def __init__(
        self,
        parts: Sequence[Tensors],
        submit: Callable[[Tensors, Callable[[list[Array]], None]], None],
        done: Callable[[list[list[Array]]], None],
    ) -> None:
        self._parts, self._submit, self._done = parts, submit, done
        self._results: list[list[Array]] = [[]] * len(parts)
        self._queued = self._answered = 0

    def start(self) -> None:
        for _ in self._parts[:PARTS_AT_ONCE]:
            self._queue_next()

    def _queue_next(self) -> None:
        self._queued += 1
        self._submit(self._parts[self._queued - 1], partial(self._keep, self._queued - 1))

    def _keep(self, index: int, result: list[Array]) -> None:
        self._results[index] = result
        self._answered += 1
        if self._answered == len(self._parts):
            self._done(self._results)
        elif self._queued < len(self._parts):
            self._queue_next()
