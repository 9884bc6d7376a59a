"""Reads the Open Inference Protocol's REST request: JSON, JSON followed by binary tensors, or raw bytes.

A client sends the same envelope again and again, so each is validated once and its Plan remembered.
"""

import math
import secrets
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import orjson
from pydantic import ValidationError

from ranvier.api.inference import Input, Output, check_request, every_output, in_input
from ranvier.api.json_codec import check_number_count, parse, read_array, read_flat_numbers
from ranvier.api.raw_codec import as_texts, from_raw
from ranvier.api.schemas import InferRequest, InputParameters, OutputParameters, RequestParameters
from ranvier.errors import BadInput, RanvierError, TooLarge, describe
from ranvier.runtime.signature import ANY_SIZE, DTYPES, Array, Demand, Signature, Tensors

_LARGEST_ENVELOPE = 1 << 16  # bytes of names, shapes and parameters; this bounds the caches too
_MARKER = b'"%b"]' % secrets.token_hex(8).encode()


@dataclass(eq=False, slots=True)
class Plan:
    inputs: tuple[tuple[Input, int | None], ...]  # each with its size in bytes, where it is sent as binary
    outputs: tuple[tuple[Output, bool], ...]  # each with whether it is wanted as binary
    demand: Demand
    timeout_seconds: float = 0
    json_values: int = 0
    last_frame: Any = None  # of the reply, which the next is likely to share


Request: TypeAlias = tuple[Plan, Tensors, str | None]  # the last is its id


class Envelope(NamedTuple):
    """All of a request with one input, except for that input's data: raw bytes, or one flat list of numbers."""

    plan: Plan
    request_id: str | None
    before: bytes  # a list's opening bracket included
    after: bytes = b""

    def read(self, bodies: list[bytes]) -> Tensors | None:
        """Their rows, end to end. None unless each is valid, and in this very envelope."""
        (((name, datatype, shape), size),) = self.plan.inputs
        before, after, start = self.before, self.after, len(self.before)
        if len(bodies) > 1:
            shape = (len(bodies) * shape[0], *shape[1:])
        if size is not None:
            raws = [
                memoryview(body)[start:] for body in bodies if len(body) == start + size and body.startswith(before)
            ]
            return {name: from_raw(b"".join(raws), datatype, shape)} if len(raws) == len(bodies) else None
        lists = [
            body[start - 1 : stop]
            for body in bodies
            if body.startswith(before) and body[(stop := body.find(b"]", start) + 1) :] == after
        ]
        if len(lists) < len(bodies):
            return None
        array = read_flat_numbers(lists, self.plan.json_values, DTYPES[datatype])
        return None if array is None else {name: array.reshape(shape)}


def read_request(signature: Signature, body: bytes, header_length: bytes | None, most_values: int) -> Request:
    if header_length is None:
        envelope = envelope_of(signature, body, None, most_values)
        if envelope and (rows := envelope.read([body])):
            return envelope.plan, rows, envelope.request_id
        header, binary = body, memoryview(b"")
    elif (size := _header_size(header_length, body)) == 0:
        return _read_raw_form(signature, body)
    else:
        header, binary = body[:size], memoryview(body)[size:]

    known = _binary_envelope(signature, header) if binary and len(header) < _LARGEST_ENVELOPE else None
    plan, request_id, entries = known or _read_envelope(signature, parse(header, most_values))
    check_number_count(plan.json_values, most_values)
    tensors, start = {}, 0
    for index, (tensor, byte_count) in enumerate(plan.inputs):
        try:
            if byte_count is None:
                tensors[tensor.name] = _from_json(entries[index].get("data"), tensor)
            else:
                tensors[tensor.name] = from_raw(binary[start : start + byte_count], tensor.datatype, tensor.shape)
                start += byte_count
        except BadInput as error:
            raise in_input(tensor.name, error) from None
    if start != len(binary):
        raise BadInput(f"the body has {len(binary):,} bytes of binary data; its inputs declare {start:,}")
    return plan, tensors, request_id


def envelope_of(signature: Signature, body: bytes, header_length: bytes | None, most_values: int) -> Envelope | None:
    """None for any but the usual requests."""
    if header_length is not None:
        header = body[: _header_size(header_length, body)]
        known = _binary_envelope(signature, header) if 0 < len(header) < min(len(body), _LARGEST_ENVELOPE) else None
        return Envelope(known[0], known[1], header) if known and len(known[0].inputs) == 1 else None
    start = body.find(b"[", body.find(b'"data"', 0, _LARGEST_ENVELOPE), _LARGEST_ENVELOPE)
    end = body.find(b"]", start) + 1
    if not 0 < start < end or len(body) - end > _LARGEST_ENVELOPE:
        return None
    envelope = _envelope_around(signature, body[: start + 1], body[end:])
    return envelope if envelope and envelope.plan.json_values <= most_values else None


def _header_size(stated: bytes, body: bytes) -> int:
    if not stated.isdigit() or len(stated) > 20 or (size := int(stated)) > len(body):
        raise BadInput(
            f"Inference-Header-Content-Length must be a number no greater than the body's {len(body):,} bytes"
        )
    return size


@lru_cache(maxsize=256)
def _envelope_around(signature: Signature, before: bytes, after: bytes) -> Envelope | None:
    """None unless what was cut out is the data of the one input, which a marker in its place proves."""
    try:
        plan, request_id, entries = _read_envelope(signature, parse(before + _MARKER + after, 3 * _LARGEST_ENVELOPE))
        ((_, byte_count),) = plan.inputs
        is_data = byte_count is None and entries[0]["data"].mini == b"[" + _MARKER
        return Envelope(plan, request_id, before, after) if is_data else None
    except (RanvierError, ValueError, KeyError, AttributeError):
        return None


def _from_json(data: Any, tensor: Input) -> Array:
    if data is None:
        raise BadInput("it has neither data nor a binary_data_size")
    array = read_array(data, DTYPES[tensor.datatype])
    if array.shape != tensor.shape and array.shape != (math.prod(tensor.shape),):
        found = f"{array.size:,} elements" if array.ndim == 1 else f"shape {list(array.shape)}"
        raise BadInput(f"its data has {found}; shape {list(tensor.shape)} takes {math.prod(tensor.shape):,}")
    return array.reshape(tensor.shape)


@lru_cache(maxsize=256)
def _binary_envelope(signature: Signature, header: bytes) -> tuple[Plan, str | None, Any] | None:
    """None where some input is JSON after all."""
    plan, request_id, _ = _read_envelope(signature, parse(header, len(header)))
    return (plan, request_id, None) if all(size is not None for _, size in plan.inputs) else None


def _read_envelope(signature: Signature, document: Any) -> tuple[Plan, str | None, Any]:
    """The plan, the request's id, and its list of inputs."""
    try:
        entries = list(document["inputs"])
        inputs = tuple(
            [(entry["name"], entry["datatype"], entry["shape"].mini, _part(entry, "parameters")) for entry in entries]
        )
        if len(document) == 1:
            return _plan(signature, inputs, None, None), None, entries
        request_id = document.get("id")
        if request_id is None or isinstance(request_id, str):
            return (
                _plan(signature, inputs, _part(document, "outputs"), _part(document, "parameters")),
                request_id,
                entries,
            )
    except (KeyError, TypeError, AttributeError, IndexError, orjson.JSONDecodeError, ValidationError):
        pass
    raise _explain(document)


def _part(parent: Any, key: str) -> bytes | None:
    value: Any = parent[key] if key in parent else None  # noqa: SIM401 - its `get` raises and catches a KeyError
    return None if value is None else value.mini


def _explain(document: Any) -> BadInput:
    """Only a faulty request pays for a look at the whole."""
    try:
        InferRequest.model_validate(document.as_dict())
    except ValidationError as error:
        return BadInput(describe(error))
    return BadInput("the body is not an inference request")


@lru_cache(maxsize=256)
def _plan(
    signature: Signature, inputs: tuple[tuple[Any, ...], ...], outputs: bytes | None, parameters: bytes | None
) -> Plan:
    if sum(len(part or "") for entry in (*inputs, (outputs, parameters)) for part in entry) > _LARGEST_ENVELOPE:
        raise TooLarge(f"the request's names, shapes and parameters are over {_LARGEST_ENVELOPE:,} bytes")
    request = InferRequest.model_validate(
        {
            "inputs": [
                {
                    "name": name,
                    "datatype": datatype,
                    "shape": orjson.loads(shape),
                    "parameters": orjson.loads(own or "{}"),
                }
                for name, datatype, shape, own in inputs
            ],
            "outputs": orjson.loads(outputs or "[]"),
            "parameters": orjson.loads(parameters or "{}"),
        }
    )
    overall = request.parameters or RequestParameters()
    given = [(x, x.parameters or InputParameters()) for x in request.inputs]
    wanted = [(y, y.parameters or OutputParameters()) for y in request.outputs or []]
    if any(own.shared_memory_region for _, own in given) or any(own.shared_memory_region for _, own in wanted):
        raise BadInput("shared_memory_region is not supported; send the tensors in the body")
    plan_inputs = tuple((Input(x.name, x.datatype, tuple(x.shape)), own.binary_data_size) for x, own in given)
    plan_outputs = tuple(
        (Output(y.name, own.classification), overall.binary_data_output if own.binary_data is None else own.binary_data)
        for y, own in wanted
    ) or tuple((output, overall.binary_data_output) for output in every_output(signature))
    demand = check_request(signature, [x for x, _ in plan_inputs], [y for y, _ in plan_outputs])
    json_values = sum(math.prod(x.shape) for x, size in plan_inputs if size is None)
    return Plan(plan_inputs, plan_outputs, demand, overall.timeout / 1e6, json_values)


def _read_raw_form(signature: Signature, body: bytes) -> Request:
    """The body is the model's one input, whose shape follows from its size."""
    if len(signature.inputs) != 1:
        raise BadInput(f"a raw binary request needs a model with one input; this has {len(signature.inputs)}")
    (spec,) = signature.inputs.values()
    shape = spec.stated_shape
    open_axes = [axis for axis, size in enumerate(shape) if size == ANY_SIZE]
    if len([axis for axis in open_axes if axis]) > 1:
        raise BadInput(f"the size of a raw binary request does not settle the shape {shape} of input '{spec.name}'")
    shape = [abs(size) for size in shape]
    is_text = spec.datatype == "BYTES"
    if open_axes and not is_text:
        shape[open_axes[-1]] = max(1, len(body) // (DTYPES[spec.datatype].itemsize * math.prod(shape) or 1))
    tensor, outputs = Input(spec.name, spec.datatype, tuple(shape)), every_output(signature)
    plan = Plan((), tuple((output, True) for output in outputs), check_request(signature, [tensor], outputs))
    try:
        if is_text and math.prod(shape) != 1:
            raise BadInput("a raw binary request can hold only one string")
        array = as_texts([body]).reshape(shape) if is_text else from_raw(body, spec.datatype, tensor.shape)
    except BadInput as error:
        raise in_input(spec.name, error) from None
    return plan, {spec.name: array}, None
