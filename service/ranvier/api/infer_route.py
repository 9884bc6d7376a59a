"""`POST /v2/models/{name}/infer`."""

from collections.abc import Iterator
from functools import partial

from ranvier.api.exchange import Exchange
from ranvier.api.head import Answers, Head
from ranvier.api.infer_reply import write_replies
from ranvier.api.infer_request import Plan, Request, envelope_of, read_request
from ranvier.api.inference import presenting_seconds
from ranvier.api.json_codec import decoding_seconds, encode_in_slices
from ranvier.engine.core import Engine
from ranvier.engine.offload import LONG_SECONDS
from ranvier.engine.served import Served
from ranvier.runtime.batcher import NotAtOnce
from ranvier.runtime.signature import Array

# Up to these sizes, any body is read and any reply written well within the time for inline work.
_FEW_BYTES, _FEW_ELEMENTS = 16_384, 4096
_BYTES_AT_ONCE = 1 << 21  # of a convoy's bodies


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
    if served.has_strings or served.signature.unmergeable:
        raise NotAtOnce
    if len(bodies) == 1:
        yield _run_at_once(served, read_request(served.signature, bodies[0], header_length, most), 1)
        return
    if (envelope := envelope_of(served.signature, bodies[0], header_length, most)) is None:
        raise NotAtOnce
    plan = envelope.plan
    at_once = max(1, min(served.batcher.costs.rows_at_once // plan.demand.rows, _BYTES_AT_ONCE // len(bodies[0])))
    for start in range(0, len(bodies), at_once):
        if (tensors := envelope.read(chosen := bodies[start : start + at_once])) is None:
            raise NotAtOnce
        yield _run_at_once(served, (plan, tensors, envelope.request_id), len(chosen))


def _run_at_once(served: Served, request: Request, requests: int) -> Answers:
    plan, tensors, request_id = request
    # Classification ranks a flat output as a whole, which here would hold other callers' scores.
    if plan.timeout_seconds or any(output.classes for output, _ in plan.outputs):
        raise NotAtOnce
    (outputs,), seconds = served.batcher.run_at_once([tensors], plan.demand.outputs, requests)
    if _writing_seconds(plan, outputs) > LONG_SECONDS:  # the model's last outputs were no guide to these
        raise NotAtOnce
    return Answers(served, write_replies(served, plan, request_id, outputs, requests), seconds)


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
    write = partial(write_replies, served, plan, request_id, outputs, dump=encode_in_slices)
    exchange.gateway.engine.offloader.run(
        _writing_seconds(plan, outputs), exchange, write, lambda replies: exchange.reply(*replies[0]), is_late=True
    )


def _writing_seconds(plan: Plan, outputs: list[Array]) -> float:
    is_copy = all(is_binary and not output.classes for output, is_binary in plan.outputs)
    return presenting_seconds(outputs, 2e-9 if is_copy else 5e-8)
