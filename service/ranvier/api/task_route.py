"""The `/v1` routes: one handler, which each row of the route table binds to a task."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ranvier.api.exchange import JSON, Exchange
from ranvier.api.json_codec import decoding_seconds, encode, encode_in_slices
from ranvier.api.task_request import InputKind, read_call
from ranvier.engine.served import Served
from ranvier.errors import BadInput
from ranvier.inputs.images import encode_png
from ranvier.tasks.base import Options, Result, is_answer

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

    def _predict(self, exchange: Exchange, call: tuple[list[Any], Options]) -> None:
        is_picture = self.can_draw and exchange.head.headers.get(b"accept", b"").startswith(b"image/png")
        is_small = len(exchange.body) < _SMALL_BODY and len(call[0]) < _FEW_RESULTS
        present = _as_png if is_picture else _as_json if is_small else _as_long_json
        done = partial(exchange.reply, headers=_PNG if is_picture else JSON)
        exchange.gateway.engine.predict(exchange, self.task, *call, present, done)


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
