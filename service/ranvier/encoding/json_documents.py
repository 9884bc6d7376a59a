"""JSON documents in and out. Reading checks a document against its schema in the same pass."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import orjson

from ranvier.errors import BadInput, TooLarge
from ranvier.runtime.signature import DTYPES, Array

_SPARE_VALUES = 1000  # that a request may have besides its numbers
_BYTES_AT_ONCE, _ITEMS_AT_ONCE, _NUMBERS_AT_ONCE = 1 << 20, 128, 50_000  # each holds the GIL for a millisecond or so
_LONGEST_COMPLAINT = 300  # characters; it may quote a name of the caller's
_SYNTAX_FAULT = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_WITH_ARRAYS = orjson.OPT_SERIALIZE_NUMPY

ANY_DOCUMENT = msgspec.json.Decoder(msgspec.Raw)  # checks the syntax alone


def decode[Value](decoder: msgspec.json.Decoder[Value], text: bytes | msgspec.Raw) -> Value:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        decode(ANY_DOCUMENT, text)  # broken syntax further on is the better explanation
        raise BadInput(f"the JSON does not fit this route: {mismatch(error)}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if (whole := bytes(text)).startswith(BOM_UTF8):
            return decode(decoder, whole.removeprefix(BOM_UTF8))
        raise BadInput(f"the body is not valid JSON: {_syntax_fault(error, whole)}") from None


def mismatch(error: msgspec.ValidationError) -> str:
    """How a value differs from its schema, as `inputs[0].shape: expected 'array', got 'int'`."""
    complaint, _, place = str(error)[:_LONGEST_COMPLAINT].partition(" - at ")
    if place.startswith("`key`"):
        return complaint.replace("Invalid enum value", "unknown field")
    complaint, place = complaint[0].lower() + complaint[1:], place.replace("[...]", "a field").strip("`$.")
    return (f"{place}: {complaint}" if place else complaint).replace("`", "'")


def _syntax_fault(error: Exception, text: bytes) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if not (fault := _SYNTAX_FAULT.match(str(error))):
        return f"it ends too early, after {len(text):,} bytes"
    reason, offset = fault[1], int(fault[2])
    line_start = text.rfind(b"\n", 0, offset) + 1
    line, column = text.count(b"\n", 0, offset) + 1, len(text[line_start:offset].decode(errors="replace")) + 1
    if text.startswith((b"NaN", b"Infinity"), offset):
        reason = "JSON has no NaN or Infinity, so write null"
    return f"at line {line}, column {column}: {reason}"


def check_value_count(text: bytes, most: int) -> None:
    """Before parsing, which takes memory for every value and cannot be interrupted."""
    commas = brackets = 0
    for start in range(0, len(text), _BYTES_AT_ONCE):
        part = np.frombuffer(text, np.uint8)[start : start + _BYTES_AT_ONCE]
        commas += int(np.count_nonzero(part == ord(",")))
        brackets += int(np.count_nonzero(part | 0x20 == ord("{")))  # [ and { differ in that one bit
        if max(commas, brackets // 2) > most + _SPARE_VALUES:
            raise too_many_values(most)


def too_many_values(most: int) -> TooLarge:
    return TooLarge(f"the body holds over {most:,} values as JSON; send fewer, or send them as binary")


def encode(document: Any) -> bytes:
    """NaN and infinity become `null`."""
    return orjson.dumps(document, _as_list, _WITH_ARRAYS)


def encode_in_slices(document: Any) -> bytes:
    """The same bytes as `encode`. On a thread, it lets the event loop in between slices."""
    return b"".join(_pieces(document))  # a long join lets go of the GIL too


def encode_arrays(arrays: list[Array]) -> list[bytes]:
    """Each one's elements as a flat list."""
    return [
        orjson.dumps(array.ravel(), _as_list, _WITH_ARRAYS)
        if array.size < _NUMBERS_AT_ONCE
        else encode_in_slices(array.ravel())
        for array in arrays
    ]


def _as_list(array: Array) -> Any:
    return array.astype(np.float32).tolist() if array.dtype == DTYPES["BF16"] else array.tolist()


def _pieces(value: Any) -> Iterator[bytes]:
    step = _ITEMS_AT_ONCE if isinstance(value, list) else _NUMBERS_AT_ONCE
    if isinstance(value, dict) and value:
        for index, (key, item) in enumerate(value.items()):
            yield b"%b%b:" % (b"," if index else b"{", encode(key))
            yield from _pieces(item)
        yield b"}"
    elif isinstance(value, list | np.ndarray) and len(value) > step:
        for start in range(0, len(value), step):
            yield (b"," if start else b"[") + encode(value[start : start + step])[1:-1]
        yield b"]"
    elif isinstance(value, list) and value:  # of few items, which may be large
        for index, item in enumerate(value):
            yield b"," if index else b"["
            yield from _pieces(item)
        yield b"]"
    else:
        yield encode(value)
