"""The gRPC codec. Replies are always in raw contents, which are all that Triton's clients read."""

import math
from typing import Any

import numpy as np

from ranvier.api.inference.checks import ARRAY, RAW, Input, Output, in_input
from ranvier.api.inference.stacks import Entry, Form, Forms, TensorCodec
from ranvier.api.inference.work import TensorWork
from ranvier.encoding.raw_tensors import as_texts, strings_from_raw, to_raws, wrong_size
from ranvier.engine.call import Call
from ranvier.engine.served import Served
from ranvier.errors import BadInput
from ranvier.protocol import message_class
from ranvier.runtime.signature import DATATYPES, DTYPES, Array, Shape, Signature

RAW_SECONDS, ELEMENT_SECONDS = 1e-9, 5e-8  # to read one byte of a message
SMALL_MESSAGE = 16_384  # bytes, which are quick to read whatever they hold

_Response = message_class("ModelInferResponse")
_CONTENTS = {
    "BOOL": "bool_contents",
    **dict.fromkeys(("INT8", "INT16", "INT32"), "int_contents"),
    **dict.fromkeys(("UINT8", "UINT16", "UINT32"), "uint_contents"),
    **{datatype: f"{datatype.lower()}_contents" for datatype in ("INT64", "UINT64", "FP32", "FP64", "BYTES")},
}


class GrpcCodec(TensorCodec):
    """A call's `request` is its ModelInferRequest."""

    def __init__(self) -> None:
        self.write = _write_replies

    def reading_seconds(self, served: Served, call: Call) -> float:
        size = len(call.body)
        is_copy = size < SMALL_MESSAGE or (call.request.raw_input_contents and not served.has_strings)
        return size * (RAW_SECONDS if is_copy else ELEMENT_SECONDS)

    def read_entry(self, signature: Signature, call: Call, forms: Forms) -> Entry:
        request, call.request = call.request, None
        request_id, raws = request.id, request.raw_input_contents[:]
        if not raws:
            form = forms.add(call, _form(signature, request, is_raw=False))
            contents = zip(request.inputs, form.inputs)
            return call, form, request_id, [_from_contents(tensor.contents, given) for tensor, given in contents]

        request.id = ""
        request.ClearField("raw_input_contents")
        form = forms.get(key := request.SerializeToString()) or forms.add(key, _form(signature, request, is_raw=True))
        if list(map(len, raws)) != form.details:
            if len(raws) != len(form.inputs):
                raise BadInput(f"the request has {len(form.inputs)} inputs but {len(raws)} raw_input_contents")
            raws = list(map(_from_raw, raws, form.inputs, form.details))
        return call, form, request_id, raws


def _form(signature: Signature, request: Any, *, is_raw: bool) -> Form:
    """Its details are the size in bytes of each input, or None for strings."""
    most_inputs, most_outputs = len(signature.inputs) + len(signature.optional), len(signature.outputs)
    tensors, wanted = request.inputs[: most_inputs + 1], request.outputs[: most_outputs + 1]  # one more names the fault
    if any("shared_memory_region" in each.parameters for each in (*tensors, *wanted)):
        raise BadInput("shared_memory_region is not supported; send the tensors in the request")
    inputs = [
        Input(x.name, x.datatype, tuple(x.shape), RAW if is_raw and x.datatype != "BYTES" else ARRAY) for x in tensors
    ]
    outputs = [Output(y.name, classes=_whole_number(y.parameters, "classification")) for y in wanted]
    timeout = max(0, _whole_number(request.parameters, "timeout")) / 1e6
    form = Form(signature, inputs, outputs or [Output(name) for name in signature.outputs], timeout)
    form.details = [None if x.datatype == "BYTES" else math.prod(x.shape) * DTYPES[x.datatype].itemsize for x in inputs]
    return form


def _whole_number(parameters: Any, name: str) -> int:
    """0 when it is not given."""
    return int(parameters[name].int64_param or parameters[name].uint64_param) if name in parameters else 0


def _from_raw(raw: bytes, tensor: Input, size: int | None) -> bytes | Array:
    try:
        if size is None:
            return strings_from_raw(raw, math.prod(tensor.shape))
        if len(raw) != size:
            raise wrong_size(len(raw), tensor.datatype, tensor.shape)
    except BadInput as error:
        raise in_input(tensor.name, error) from None
    return raw


def _from_contents(contents: Any, tensor: Input) -> Array:
    try:
        if tensor.datatype not in _CONTENTS:
            raise BadInput(f"{tensor.datatype} can be sent only in raw_input_contents")
        values, count = getattr(contents, _CONTENTS[tensor.datatype]), math.prod(tensor.shape)
        if len(values) != count:
            raise BadInput(f"its contents have {len(values):,} elements; shape {list(tensor.shape)} takes {count:,}")
        if tensor.datatype == "BYTES":
            return as_texts(values)
    except BadInput as error:
        raise in_input(tensor.name, error) from None
    dtype = DTYPES[tensor.datatype]
    return np.asarray(values, np.int64 if dtype.kind in "iu" and dtype.itemsize < 4 else dtype)


def _write_replies(work: TensorWork, arrays: list[Array]) -> list[bytes]:
    """Protobuf messages merge when they are joined, so the part that describes the outputs is made once a shape."""
    shares = [work.shares_of(output, array) for output, array in zip(work.wanted, arrays)]
    descriptions: dict[int, bytes] = {}
    replies, own = [], _Response()  # filling one message again costs half of what making one does
    contents = own.raw_output_contents
    for index, (rows, request_id, *raws) in enumerate(zip(work.rows, work.ids, *map(to_raws, shares))):
        if rows not in descriptions:
            descriptions[rows] = _describe(work, [(parts[index].dtype, parts[index].shape) for parts in shares])
        own.id, contents[:] = request_id, raws
        replies.append(descriptions[rows] + own.SerializeToString())
    return replies


def _describe(work: TensorWork, kinds: list[tuple[np.dtype[Any], Shape]]) -> bytes:
    reply = _Response(model_name=work.served.model.name, model_version=work.served.model.version)
    for name, (dtype, shape) in zip(work.outputs, kinds):
        reply.outputs.add(name=name, datatype=DATATYPES[dtype], shape=shape)
    encoded: bytes = reply.SerializeToString()
    return encoded
