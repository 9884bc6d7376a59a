"""Writes a group's REST replies: JSON, followed by any outputs that were wanted as binary."""

import msgspec

from ranvier.api.inference.schemas import NO_DATA, BinarySize, InferReply, OutputTensor
from ranvier.api.inference.work import TensorWork
from ranvier.encoding.json_documents import encode_array
from ranvier.encoding.raw_tensors import to_raws
from ranvier.runtime.signature import DATATYPES, Array

_BINARY = b"content-type: application/octet-stream\r\ninference-header-content-length: %d\r\n"
_encode = msgspec.json.Encoder().encode


def write_replies(work: TensorWork, arrays: list[Array]) -> list[bytes]:
    tensors, binary = [], []  # for each output, a list with every call's
    for output, array in zip(work.wanted, arrays, strict=True):
        parts = work.shares_of(output, array)
        name, datatype = output.name, DATATYPES[parts[0].dtype]
        if output.is_binary:
            binary.append(raws := to_raws(parts))
            sized = zip(parts, map(BinarySize, map(len, raws)), strict=True)
            tensors.append([OutputTensor(name, datatype, part.shape, NO_DATA, size) for part, size in sized])
        else:
            tensors.append([OutputTensor(name, datatype, part.shape, encode_array(part)) for part in parts])
    model, version = work.served.model.name, work.served.model.version
    own = zip(zip(*tensors, strict=True), work.ids, strict=True)
    headers = [_encode(InferReply(model, version, outputs, request_id)) for outputs, request_id in own]
    if not binary:
        return headers
    for call, header in zip(work.calls, headers, strict=True):
        call.content_headers = _BINARY % len(header)
    return list(map(b"".join, zip(headers, *binary, strict=True)))
