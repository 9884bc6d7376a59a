"""`POST /v2/models/{name}/infer`."""

from collections.abc import Iterator
from functools import partial

from ranvier.api.exchange import Exchange
from ranvier.api.head import Answers, Head
from ranvier.api.infer_reply import write_replies
from ranvier.api.infer_request import Plan, Request, read_alike, read_request
from ranvier.api.inference import presenting_seconds
from ranvier.api.json_codec import decoding_seconds, encode_in_slices
from ranvier.engine.core import Engine
from ranvier.engine.served import Served
from ranvier.runtime.batcher import NotAtOnce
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


def infer_together(engine: Engine, head: Head, bodies: list[bytes]) -> Iterator[Answers]:
    served = engine.only_version(head.parameters["name"], head.parameters.get("version"))
    header_length, most = head.headers.get(b"inference-header-content-length"), engine.settings.max_json_numbers
    if served.has_strings:
        raise NotAtOnce
    plan, tensors, request_id = read_request(served.signature, bodies[0], header_length, most)
    # Classification ranks a flat output as a whole, which here would hold other callers' scores.
    if plan.timeout_seconds or any(output.classes for output, _ in plan.outputs):
        raise NotAtOnce
    at_once = max(1, served.batch_rows // plan.demand.rows)
    for start in range(0, len(bodies), at_once):
        chosen = bodies[start : start + at_once]
        if len(bodies) > 1:
            tensors = read_alike(served.signature, bodies[0], chosen, header_length)
        (outputs,), seconds = served.batcher.run_at_once([tensors], plan.demand.outputs, len(chosen))
        if sum([output.size for output in outputs]) > _FEW_ELEMENTS * 16:
            raise NotAtOnce
        yield Answers(served, write_replies(served, plan, request_id, outputs, len(chosen)), seconds)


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
        exchange.reply(*write_replies(served, plan, request_id, outputs)[0])
        return
    is_copy = all(is_binary and not output.classes for output, is_binary in plan.outputs)
    cost = presenting_seconds(outputs, 2e-9 if is_copy else 5e-8)
    write = partial(write_replies, served, plan, request_id, outputs, dump=encode_in_slices)
    exchange.gateway.engine.offloader.run(
        cost, exchange, write, lambda replies: exchange.reply(*replies[0]), is_late=True
    )
