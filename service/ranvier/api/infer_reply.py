"""Writes the Open Inference Protocol's REST reply. All but its data is made once, for replies of one shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ranvier.api.exchange import JSON
from ranvier.api.infer_request import Plan
from ranvier.api.inference import classify
from ranvier.api.json_codec import encode, encode_parts
from ranvier.api.raw_codec import to_raws
from ranvier.engine.served import Served
from ranvier.runtime.signature import DATATYPES, Array, Shape

_BINARY = b"content-type: application/octet-stream\r\ninference-header-content-length: %d\r\n"


class _Frame(NamedTuple):
    shapes: list[Shape]
    template: bytes  # with %b for the id, and for each output's data or size


def write_replies(
    served: Served,
    plan: Plan,
    request_id: str | None,
    outputs: list[Array],
    requests: int = 1,
    dump: Callable[[Any], bytes] = encode,
) -> list[tuple[bytes, bytes]]:
    """For each of the requests that share these outputs' rows, the body and the headers that describe it."""
    fields = [[b"" if request_id is None else b'"id":%b,' % encode(request_id)] * requests]
    binary, shapes, arrays = [], [], []
    for (output, is_binary), array in zip(plan.outputs, outputs, strict=False):
        if output.classes:
            array = classify(array, output, served.signature)
        arrays.append(first := array if requests == 1 else array[: len(array) // requests])
        shapes.append(first.shape)
        if is_binary:
            binary.append(raws := to_raws(array, requests))
            fields.append(
                [b"%d" % len(raw) for raw in raws] if array.dtype.kind == "O" else [b"%d" % len(raws[0])] * requests
            )
        else:
            fields.append([dump(array.ravel())] if requests == 1 else encode_parts(array, requests))
    frame = plan.last_frame
    if frame is None or frame.shapes != shapes:
        frame = plan.last_frame = _Frame(shapes, _template(served, plan, arrays))
    headers = map(frame.template.__mod__, zip(*fields, strict=True))
    if binary:
        return [(b"".join(parts), _BINARY % len(parts[0])) for parts in zip(headers, *binary, strict=True)]
    return [(header, JSON) for header in headers]


def _template(served: Served, plan: Plan, arrays: list[Array]) -> bytes:
    def opened(fields: dict[str, Any]) -> bytes:
        return encode(fields)[1:-1].replace(b"%", b"%%")

    entries = [
        b"{%b,%b}"
        % (
            opened({"name": output.name, "datatype": DATATYPES[array.dtype], "shape": array.shape}),
            b'"parameters":{"binary_data_size":%b}' if is_binary else b'"data":%b',
        )
        for (output, is_binary), array in zip(plan.outputs, arrays, strict=True)
    ]
    names = opened({"model_name": served.model.name, "model_version": served.model.version})
    return b'{%b,%%b"outputs":[%b]}' % (names, b",".join(entries))
