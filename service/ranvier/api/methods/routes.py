"""The methods over HTTP, where BentoML's client looks for them. They skip BentoML's middleware."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Parameters, Route
from ranvier.api.inference.work import TensorWork
from ranvier.api.methods.arrays import JSON_SECONDS, ArrayCodec
from ranvier.encoding.json_documents import check_value_count, decode, encode_in_slices
from ranvier.engine.core import Engine
from ranvier.engine.work import Reject
from ranvier.runtime.signature import Array
from ranvier.tasks import TASKS

MOST_INPUTS = 10_000


class _InferBody(Struct, forbid_unknown_fields=True):
    model: str
    inputs: Annotated[dict[str, Raw], Meta(max_length=MOST_INPUTS)]
    version: str | None = None


_BODY = msgspec.json.Decoder(_InferBody)


def method_routes(engine: Engine, task_routes: Sequence[Route]) -> list[Route]:
    """A task's method takes and gives the JSON of its route."""
    codec, handlers = ArrayCodec(_write_json, is_binary=False), {route.path: route.handler for route in task_routes}

    def read(calls: list[HttpCall], reject: Reject) -> dict[tuple[str, str | None], list[HttpCall]]:
        by_model: dict[tuple[str, str | None], list[HttpCall]] = {}
        for call in calls:
            try:
                check_value_count(call.body, engine.settings.max_json_numbers)
                body = call.request = decode(_BODY, call.body)
            except Exception as error:
                reject(call, error)
            else:
                by_model.setdefault((body.model, body.version), []).append(call)
        return by_model

    def serve(by_model: dict[tuple[str, str | None], list[HttpCall]]) -> None:
        for (name, version), calls in by_model.items():
            engine.serve(codec, name, version, calls)

    def infer(parameters: Parameters, calls: list[HttpCall]) -> None:
        engine.offloader.read(calls, lambda call: JSON_SECONDS * len(call.body), read, serve)

    return [Route("POST", "/infer", infer), *(Route("POST", f"/{t.method()}", handlers[t.path]) for t in TASKS)]


def _write_json(work: TensorWork, arrays: list[Array]) -> list[bytes]:
    shares = [work.shares_of(output, array) for output, array in zip(work.wanted, arrays)]
    return [
        encode_in_slices({name: array if array.ndim else array.item() for name, array in zip(work.outputs, own)})
        for own in zip(*shares)
    ]
