"""The Open Inference Protocol's gRPC messages for inference, to tensors and back."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ranvier.api.inference import Input, Output, check_request, classify, every_output, in_input
from ranvier.api.json_codec import narrow
from ranvier.api.raw_codec import as_texts, from_raw, to_raw
from ranvier.engine.served import Served
from ranvier.errors import BadInput
from ranvier.protocol import message_class
from ranvier.runtime.signature import DATATYPES, DTYPES, Array, Demand, Signature, Tensors

_Response = message_class("InferResponse")
_CONTENTS = {
    "BOOL": "bools",
    **dict.fromkeys(("INT8", "INT16", "INT32"), "ints"),
    **dict.fromkeys(("UINT8", "UINT16", "UINT32"), "unsigned_ints"),
    "INT64": "longs",
    "UINT64": "unsigned_longs",
    "FP32": "floats",
    "FP64": "doubles",
    "BYTES": "strings",
}
_checked = lru_cache(maxsize=256)(check_request)  # a client sends the same names and shapes again and again


def read_request(signature: Signature, request: Any) -> tuple[Tensors, Demand, Sequence[Output]]:
    inputs = tuple([Input(each.name, each.datatype, tuple(each.shape)) for each in request.inputs])
    wanted = [Output(each.name, whole_number(each.parameters, "classification")) for each in request.outputs]
    outputs = tuple(wanted or every_output(signature))
    demand = _checked(signature, inputs, outputs)
    if any("shared_memory_region" in each.parameters for each in (*request.inputs, *request.outputs)):
        raise BadInput("shared_memory_region is not supported; send the tensors in the request")
    raws = request.raw_input_contents
    if raws and len(raws) != len(inputs):
        raise BadInput(f"the request has {len(inputs)} inputs but {len(raws)} raw_input_contents")
    tensors = {}
    for index, (name, datatype, shape) in enumerate(inputs):
        try:
            typed = None if raws else request.inputs[index].contents
            tensors[name] = from_raw(raws[index], datatype, shape) if raws else _from_contents(typed, inputs[index])
        except BadInput as error:
            raise in_input(name, error) from None
    return tensors, demand, outputs


def write_reply(served: Served, request_id: str, outputs: Sequence[Output], arrays: list[Array]) -> bytes:
    """Always as raw contents, which are all that Triton's clients read."""
    reply = _Response(model_name=served.model.name, model_version=served.model.version, id=request_id)
    for output, array in zip(outputs, arrays, strict=True):
        if output.classes:
            array = classify(array, output, served.signature)
        reply.outputs.add(name=output.name, datatype=DATATYPES[array.dtype], shape=array.shape)
        reply.raw_output_contents.append(to_raw(array))
    encoded: bytes = reply.SerializeToString()
    return encoded


def whole_number(parameters: Any, name: str) -> int:
    """0 when it is not given."""
    return int(parameters[name].integer or parameters[name].unsigned) if name in parameters else 0


def _from_contents(contents: Any, tensor: Input) -> Array:
    if tensor.datatype not in _CONTENTS:
        raise BadInput(f"{tensor.datatype} can be sent only in raw_input_contents")
    values, count = getattr(contents, _CONTENTS[tensor.datatype]), math.prod(tensor.shape)
    if len(values) != count:
        raise BadInput(f"its contents have {len(values):,} elements; shape {list(tensor.shape)} takes {count:,}")
    if tensor.datatype == "BYTES":
        return as_texts(list(values)).reshape(tensor.shape)
    dtype = DTYPES[tensor.datatype]
    return narrow(np.fromiter(values, np.int64 if dtype.itemsize < 4 else dtype, count), dtype).reshape(tensor.shape)
