"""`POST /v2/models/{name}/infer`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ranvier.api.exchange import JSON, Exchange
from ranvier.api.infer_request import Request, read_request
from ranvier.api.inference import classify, presenting_seconds
from ranvier.api.json_codec import decoding_seconds, encode, encode_in_slices
from ranvier.api.raw_codec import to_raw
from ranvier.engine.offload import INLINE_SECONDS
from ranvier.engine.served import Served
from ranvier.runtime.signature import DATATYPES, Array

_BINARY = b"content-type: application/octet-stream\r\ninference-header-content-length: %d\r\n"
_FEW_ELEMENTS = 4096  # of any type, and in any form, these are written well within the time for inline work


def infer(exchange: Exchange) -> None:
    engine, head, body = exchange.gateway.engine, exchange.head, exchange.body
    served = engine.admit(exchange, head.parameters["name"], head.parameters.get("version"))
    exchange.hold(0)
    header_length = head.headers.get(b"inference-header-content-length")
    arguments = served.signature, body, header_length, engine.settings.max_json_numbers
    cost = decoding_seconds(body) * (served.has_strings * 50 or 1)
    if cost < INLINE_SECONDS:  # spelled out, because this is the path that the benchmark measures
        _run(exchange, served, read_request(*arguments))
    else:
        engine.offloader.run(cost, exchange, partial(read_request, *arguments), partial(_run, exchange, served))


def _run(exchange: Exchange, served: Served, request: Request) -> None:
    plan = request.plan
    if plan.timeout_seconds:
        exchange.shorten_deadline(plan.timeout_seconds)
    done = partial(_reply, exchange, served, request)
    exchange.gateway.engine.infer(exchange, served, request.tensors, plan.demand, done)


def _reply(exchange: Exchange, served: Served, request: Request, outputs: list[Array]) -> None:
    if len(outputs) == 1 and outputs[0].size < _FEW_ELEMENTS:
        exchange.reply(*_write(served, request, outputs, encode))
        return
    is_copy = all(is_binary and not output.classes for output, is_binary in request.plan.outputs)
    cost = presenting_seconds(outputs, 2e-9 if is_copy else 5e-8)
    write = partial(_write, served, request, outputs, encode if cost < INLINE_SECONDS else encode_in_slices)
    exchange.gateway.engine.offloader.run(cost, exchange, write, lambda reply: exchange.reply(*reply), is_late=True)


def _write(served: Served, request: Request, outputs: list[Array], dump: Callable[[Any], bytes]) -> tuple[bytes, bytes]:
    """The body, and the headers that describe it."""
    entries, binary = [], []
    for (output, is_binary), array in zip(request.plan.outputs, outputs, strict=True):
        if output.classes:
            array = classify(array, output, served.signature)
        entry: dict[str, Any] = {"name": output.name, "datatype": DATATYPES[array.dtype], "shape": array.shape}
        if is_binary:
            raw = to_raw(array)
            binary.append(raw)
            entry["parameters"] = {"binary_data_size": len(raw)}
        else:
            entry["data"] = array.ravel()
        entries.append(entry)
    reply = {"model_name": served.model.name, "model_version": served.model.version, "outputs": entries}
    if request.id is not None:
        reply["id"] = request.id
    header = dump(reply)
    return (b"".join([header, *binary]), _BINARY % len(header)) if binary else (header, JSON)
