"""Inference on arrays by name, whose datatypes and shapes need not be stated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ranvier.api.inference.checks import ARRAY, Input, Output, in_input, wrong_name
from ranvier.api.inference.stacks import Entry, Form, Forms, TensorCodec
from ranvier.api.inference.work import COPYING_SECONDS, STRING_SECONDS, Writer
from ranvier.encoding.json_arrays import narrow, read_array
from ranvier.engine.served import Served
from ranvier.errors import BadInput
from ranvier.runtime.signature import DTYPES, Array, Signature, Tensors, kind_of

JSON_SECONDS = 2e-8  # to read one byte
_ACCEPTED = {
    "f": ("fiu", "numbers"),
    "i": ("iuf", "whole numbers"),
    "u": ("iuf", "whole numbers"),
    "b": ("b", "booleans"),
}


class ArrayRequest(NamedTuple):
    model: str
    inputs: Mapping[str, Any]  # arrays, nested lists, or their JSON
    version: str | None


class ArrayCodec(TensorCodec):
    """A call's `request` is its ArrayRequest."""

    def __init__(self, write: Writer, *, is_binary: bool) -> None:
        self.write, self._is_binary = write, is_binary

    def reading_seconds(self, served: Served, call: Any) -> float:
        seconds = JSON_SECONDS * len(call.body)
        for given in call.request.inputs.values():
            if isinstance(given, np.ndarray):
                seconds += given.size * (STRING_SECONDS if served.has_strings else COPYING_SECONDS)
        return seconds

    def read_entry(self, signature: Signature, call: Any, forms: Forms) -> Entry:
        tensors = as_tensors(signature, call.request.inputs)
        key = tuple([(name, array.shape) for name, array in tensors.items()])
        if not (form := forms.get(key)):
            outputs = [Output(name, self._is_binary) for name in signature.outputs]
            form = forms.add(key, Form(signature, described(signature, tensors), outputs))
        return call, form, None, [array.ravel() for array in tensors.values()]


def as_arrays(given: Mapping[str, Any]) -> Tensors:
    if not isinstance(given, Mapping):
        raise BadInput(f"expected a dictionary of inputs by name; got {type(given).__name__}")
    arrays = {}
    for name, values in given.items():
        try:
            arrays[str(name)] = np.asarray(values)
        except ValueError:
            raise in_input(name, BadInput("its rows differ in length or depth")) from None
    return arrays


def as_tensors(signature: Signature, given: Mapping[str, Any]) -> Tensors:
    """In the model's datatypes, where that changes no value by more than rounding."""
    specs, tensors = signature.inputs | signature.optional, {}
    for name, values in given.items():
        if name not in specs:
            raise wrong_name("input", name, specs)
        dtype = DTYPES[specs[name].datatype]
        try:
            tensors[name] = _from_json(values, dtype) if isinstance(values, msgspec.Raw) else _cast(values, dtype)
        except BadInput as error:
            raise in_input(name, error) from None
    return tensors


def described(signature: Signature, tensors: Tensors) -> list[Input]:
    specs = signature.inputs | signature.optional
    return [Input(name, specs[name].datatype, array.shape, ARRAY) for name, array in tensors.items()]


def _from_json(text: msgspec.Raw, dtype: np.dtype[Any]) -> Array:
    return narrow(read_array(b"[%b]" % text, dtype)[0, ...], dtype)  # in brackets, since it may be a scalar


@np.errstate(invalid="ignore")  # `narrow` refuses NaN for a whole number
def _cast(array: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "O":
        if array.dtype.kind != "U" and not all(isinstance(item, str) for item in array.flat):
            raise BadInput(f"it holds {array.dtype}; expected strings")
        return array.astype(object)
    kinds, expected = _ACCEPTED[kind_of(dtype)]
    if kind_of(array.dtype) not in kinds or (kind_of(dtype) in "iu" and array.dtype.kind == "f" and (array % 1).any()):
        raise BadInput(f"it holds {array.dtype}; expected {expected}")
    return narrow(array, dtype)
