"""Writes a group's REST replies: JSON, followed by any outputs that were wanted as binary.

The replies differ only in their ids, rows and data, so one template is filled in for each.
"""

from collections.abc import Iterable
from typing import Any

from orjson import dumps

from ranvier.api.inference.work import TensorWork
from ranvier.encoding.json_documents import encode_arrays
from ranvier.encoding.raw_tensors import to_raws
from ranvier.runtime.signature import DATATYPES, Array

_BINARY = b"content-type: application/octet-stream\r\ninference-header-content-length: %d\r\n"


def write_replies(work: TensorWork, arrays: list[Array]) -> list[bytes]:
    columns: list[Iterable[Any]] = [[b"" if own is None else b'"id":%b,' % dumps(own) for own in work.ids]]
    tensors, binary = [], []
    for output, array in zip(work.wanted, arrays):
        parts = work.shares_of(output, array)
        first, shape = parts[0], b"[]"
        if first.ndim:
            shape = b"[%d" + dumps((0, *first.shape[1:]))[2:]
            columns.append(map(len, parts))
        if output.is_binary:
            binary.append(raws := to_raws(parts))
            columns.append(map(len, raws))
        else:
            columns.append(encode_arrays(parts))
        data = b'"parameters":{"binary_data_size":%d}' if output.is_binary else b'"data":%b'
        described = _fields({"name": output.name, "datatype": DATATYPES[first.dtype]})
        tensors.append(b'{%b,"shape":%b,%b}' % (described, shape, data))
    model = _fields({"model_name": work.served.model.name, "model_version": work.served.model.version})
    template = b'{%b,%%b"outputs":[%b]}' % (model, b",".join(tensors))
    headers = [template % fields for fields in zip(*columns)]
    if not binary:
        return headers
    for call, header in zip(work.calls, headers):
        call.content_headers = _BINARY % len(header)
    return list(map(b"".join, zip(headers, *binary)))


def _fields(fields: dict[str, str]) -> bytes:
    """As part of a template, without their braces."""
    return dumps(fields)[1:-1].replace(b"%", b"%%")
