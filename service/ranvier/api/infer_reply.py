"""Writes the Open Inference Protocol's REST reply. All but its data is made once, for replies of one shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ranvier.api.exchange import JSON
from ranvier.api.infer_request import Plan
from ranvier.api.inference import classify
from ranvier.api.json_codec import encode
from ranvier.api.raw_codec import to_raw
from ranvier.engine.served import Served
from ranvier.runtime.signature import DATATYPES, Array, Shape

_BINARY = b"content-type: application/octet-stream\r\ninference-header-content-length: %d\r\n"


class _Frame(NamedTuple):
    shapes: list[Shape]
    template: bytes  # with %b for the id, and for each output's data or size


def write_reply(
    served: Served, plan: Plan, request_id: str | None, outputs: list[Array], dump: Callable[[Any], bytes] = encode
) -> tuple[bytes, bytes]:
    """The body, and the headers that describe it."""
    fields, binary, shapes, arrays = [b"" if request_id is None else b'"id":%b,' % encode(request_id)], [], [], []
    for (output, is_binary), array in zip(plan.outputs, outputs, strict=False):
        if output.classes:
            array = classify(array, output, served.signature)
        arrays.append(array)
        shapes.append(array.shape)
        if is_binary:
            binary.append(raw := to_raw(array))
            fields.append(b"%d" % len(raw))
        else:
            fields.append(dump(array.ravel()))
    frame = plan.last_frame
    if frame is None or frame.shapes != shapes:
        frame = plan.last_frame = _Frame(shapes, _template(served, plan, arrays))
    header = frame.template % tuple(fields)
    return (b"".join([header, *binary]), _BINARY % len(header)) if binary else (header, JSON)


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
