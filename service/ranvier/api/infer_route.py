"""`POST /v2/models/{name}/infer`."""

from functools import partial

from ranvier.api.exchange import Exchange
from ranvier.api.infer_reply import write_reply
from ranvier.api.infer_request import Plan, Request, read_request
from ranvier.api.inference import presenting_seconds
from ranvier.api.json_codec import decoding_seconds, encode_in_slices
from ranvier.engine.served import Served
from ranvier.runtime.signature import Array

# Up to these sizes, any body is read and any reply written well within the time for inline work.
_FEW_BYTES, _FEW_ELEMENTS = 16_384, 4096


def check_room(exchange: Exchange) -> None:
    path = exchange.head.parameters
    exchange.gateway.engine.admit(exchange, path["name"], path.get("version"))


def infer(exchange: Exchange) -> None:
    engine, head, body = exchange.gateway.engine, exchange.head, exchange.body
    served = engine.admit(exchange, head.parameters["name"], head.parameters.get("version"))
    header_length, most = head.headers.get(b"inference-header-content-length"), engine.settings.max_json_numbers
    if len(body) < _FEW_BYTES:
        _run(exchange, served, read_request(served.signature, body, header_length, most))
    else:
        read = partial(read_request, served.signature, body, header_length, most)
        cost = decoding_seconds(body) * (50 if served.has_strings else 1)
        engine.offloader.run(cost, exchange, read, partial(_run, exchange, served))


def _run(exchange: Exchange, served: Served, request: Request) -> None:
    plan, tensors, request_id = request
    if plan.timeout_seconds:
        exchange.shorten_deadline(plan.timeout_seconds)
    done = partial(_reply, exchange, served, plan, request_id)
    exchange.gateway.engine.infer(exchange, served, tensors, plan.demand, done)


def _reply(exchange: Exchange, served: Served, plan: Plan, request_id: str | None, outputs: list[Array]) -> None:
    elements = 0
    for output in outputs:
        elements += output.size
    if elements < _FEW_ELEMENTS:
        exchange.reply(*write_reply(served, plan, request_id, outputs))
        return
    is_copy = all(is_binary and not output.classes for output, is_binary in plan.outputs)
    cost = presenting_seconds(outputs, 2e-9 if is_copy else 5e-8)
    write = partial(write_reply, served, plan, request_id, outputs, encode_in_slices)
    exchange.gateway.engine.offloader.run(cost, exchange, write, lambda reply: exchange.reply(*reply), is_late=True)
