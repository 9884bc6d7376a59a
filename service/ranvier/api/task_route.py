"""The `/v1` routes: one handler, which each row of the route table binds to a task."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from ranvier.api.exchange import JSON, Exchange
from ranvier.api.head import Answers, Head
from ranvier.api.json_codec import decoding_seconds, encode, encode_in_slices
from ranvier.api.task_request import InputKind, read_call
from ranvier.engine.core import Engine
from ranvier.engine.offload import QUICK_SECONDS
from ranvier.engine.served import Served
from ranvier.errors import BadInput, RanvierError
from ranvier.inputs.images import encode_png
from ranvier.runtime.batcher import NotAtOnce
from ranvier.runtime.cost_model import INLINE_SECONDS
from ranvier.tasks.base import Options, Result, Task, is_answer

_PNG = b"content-type: image/png\r\n"
_FEW_RESULTS, _SMALL_BODY = 32, 8192  # bytes; no such request has results that are slow to encode


@dataclass(frozen=True)
class TaskRoute:
    task: str
    kind: InputKind
    can_draw: bool = False  # whether its results have `pixels`

    def __call__(self, exchange: Exchange) -> None:
        engine, body = exchange.gateway.engine, exchange.body
        read = partial(read_call, self.kind, exchange.head, body, engine.settings)
        engine.offloader.run(10 * decoding_seconds(body), exchange, read, partial(self._predict, exchange))

    def together(self, engine: Engine, head: Head, bodies: list[bytes]) -> Iterator[Answers]:
        if self._wants_picture(head):
            raise NotAtOnce
        calls = (read_call(self.kind, head, body, engine.settings) for body in bodies)
        for options, alike in groupby(calls, key=itemgetter(1)):
            served = engine.only_version(options.model or engine.catalogue.default_model(self.task), options.version)
            if (task := served.tasks.get(self.task)) is None:
                raise NotAtOnce
            for requests in _in_runs(task, (inputs for inputs, _ in alike), served.batcher.costs.rows_at_once):
                work = task.plan([task.read(given) for inputs in requests for given in inputs], options)
                if work.finish_seconds > INLINE_SECONDS:
                    raise NotAtOnce
                outputs, seconds = served.batcher.run_at_once(work.batches, work.outputs, len(requests))
                results = iter(served.counted(task, work.finish(outputs)))
                replies = [(_as_json(served, list(islice(results, len(inputs)))), JSON) for inputs in requests]
                yield Answers(served, replies, seconds)

    def _wants_picture(self, head: Head) -> bool:
        return self.can_draw and head.headers.get(b"accept", b"").startswith(b"image/png")

    def _predict(self, exchange: Exchange, call: tuple[list[Any], Options]) -> None:
        is_picture = self._wants_picture(exchange.head)
        is_small = len(exchange.body) < _SMALL_BODY and len(call[0]) < _FEW_RESULTS
        present = _as_png if is_picture else _as_json if is_small else _as_long_json
        done = partial(exchange.reply, headers=_PNG if is_picture else JSON)
        exchange.gateway.engine.predict(exchange, self.task, *call, present, done)


def _in_runs(task: Task[Any], requests: Iterable[list[Any]], most_inputs: int) -> Iterator[list[list[Any]]]:
    """As many requests at a time as are quick to read and to run."""
    chosen: list[list[Any]] = []
    count, cost = 0, 0.0
    for inputs in requests:
        task.check_size(inputs)
        own = sum(map(task.cost, inputs))
        if own > QUICK_SECONDS or any(isinstance(given, RanvierError) for given in inputs):
            raise NotAtOnce
        if chosen and (count + len(inputs) > most_inputs or cost + own > INLINE_SECONDS):
            yield chosen
            chosen, count, cost = [], 0, 0.0
        chosen.append(inputs)
        count, cost = count + len(inputs), cost + own
    yield chosen


def _as_json(served: Served, results: list[Result]) -> bytes:
    return encode(_reply(served, results))


def _as_long_json(served: Served, results: list[Result]) -> bytes:
    return encode_in_slices(_reply(served, results))


def _reply(served: Served, results: list[Result]) -> dict[str, Any]:
    return {"model": served.model.name, "version": served.model.version, "results": results}


def _as_png(served: Served, results: list[Result]) -> bytes:
    """Several pictures stand side by side. One has no place for an error, so any error fails the request."""
    for index, result in enumerate(results):
        if not is_answer(result):
            raise BadInput(f"image {index}: {result['error']}")
    return encode_png((np.hstack([result["pixels"] for result in results]) * 255).round().astype(np.uint8))
