"""JSON in and out. Numbers go from the text to an array without ever becoming Python objects."""

import math
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import simdjson

from ranvier.errors import BadInput, TooLarge
from ranvier.runtime.signature import DATATYPES, Array, Shape

JsonArray, JsonObject = simdjson.Array, simdjson.Object

MOST_DIMENSIONS = 32
_ENVELOPE = 1000  # values that a request may have besides its numbers
_WITH_ARRAYS = orjson.OPT_SERIALIZE_NUMPY
_BUFFER_TYPES: dict[str, Any] = {"f": ("d", np.float64), "i": ("i", np.int64), "u": ("u", np.uint64)}
_PYTHON_TYPES = {"f": (float, int, type(None)), "i": (int,), "u": (int,), "b": (bool,), "O": (str,)}
_BYTES_AT_ONCE, _ITEMS_AT_ONCE, _NUMBERS_AT_ONCE = 1 << 20, 128, 50_000  # each holds the GIL for a millisecond or so
_PIECE_BYTES = 1 << 18  # of a long list of numbers


class _Kept(threading.local):
    def __init__(self) -> None:
        self.parser: Any = simdjson.Parser()  # used again, since a new one costs a microsecond


_kept = _Kept()


def decoding_seconds(body: bytes) -> float:
    return 2e-9 * len(body)


def parse(body: bytes, most_values: int) -> Any:
    """The top-level object, as a view that is read on demand."""
    if len(body) > most_values:
        _check_count(body, most_values)
    try:
        document = _parsed(body)
    except (ValueError, RuntimeError) as error:
        hint = "; JSON has no NaN or Infinity, so write null" if b"NaN" in body or b"Infinity" in body else ""
        reason = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error)
        raise BadInput(f"the body is not valid JSON: {reason}{hint}") from None
    if not isinstance(document, JsonObject):
        raise BadInput("the body must be a JSON object")
    return document


def _parsed(text: bytes) -> Any:
    if len(text) > 2 * _PIECE_BYTES:  # a parser never gives memory back
        return simdjson.Parser().parse(text)
    try:
        return _kept.parser.parse(text)
    except RuntimeError:  # it refuses while a view of its last document is alive
        _kept.parser = simdjson.Parser()
        return _kept.parser.parse(text)


def check_number_count(count: int, most: int) -> None:
    if count > most:
        raise TooLarge(f"the body holds over {most:,} values as JSON; send fewer, or send them as binary")


def _check_count(body: bytes, most: int) -> None:
    """Before parsing, which takes memory for every value and cannot be interrupted."""
    commas = brackets = 0
    for start in range(0, len(body), _BYTES_AT_ONCE):
        part = np.frombuffer(body, np.uint8)[start : start + _BYTES_AT_ONCE]
        commas += int(np.count_nonzero(part == ord(",")))
        brackets += int(np.count_nonzero(part | 0x20 == ord("{")))  # [ and { differ in that one bit
        check_number_count(max(commas, brackets // 2) - _ENVELOPE, most)


def read_array(values: Any, dtype: np.dtype[Any], *, may_be_null: bool = True) -> Array:
    """Flat or nested, in the shape of its nesting. `null` is NaN among floats, and nothing else is converted."""
    if not isinstance(values, JsonArray):
        raise BadInput("expected an array")
    shape = _shape_of(values, MOST_DIMENSIONS)
    try:
        buffer_type, wide = _BUFFER_TYPES[dtype.kind]
        array = np.frombuffer(values.as_buffer(of_type=buffer_type), wide)
    except (KeyError, TypeError, ValueError, RuntimeError):
        array = _read_one_by_one(values, len(shape), dtype)
        if not may_be_null and np.isnan(array).any():
            raise BadInput("a number is null") from None
    if array.size != math.prod(shape):
        raise BadInput("the array's rows differ in length or depth")
    return narrow(array, dtype).reshape(shape)


@np.errstate(over="raise")
def read_flat_numbers(lists: list[bytes], length: int, dtype: np.dtype[Any]) -> Array | None:
    """Lists of that length with no inner closing bracket, end to end. None for all that `read_array` must look at."""
    if not 0 < 2 * length < min(map(len, lists)):  # before any memory is spent on a length that is only claimed
        return None
    try:
        (buffer_type, wide), end = _BUFFER_TYPES[dtype.kind], 0
        array = np.empty(len(lists) * length, dtype if dtype.kind == "f" else wide)
        for count, text in enumerate(lists, start=1):
            for piece in _in_pieces(text) if len(text) > _PIECE_BYTES else (text,):
                numbers = np.frombuffer(_parsed(piece).as_buffer(of_type=buffer_type), wide)
                start, end = end, end + len(numbers)
                if start == end:  # a comma too many
                    return None
                array[start:end] = numbers
            if end != count * length:
                return None
        return narrow(array, dtype)
    except (KeyError, TypeError, ValueError, RuntimeError, FloatingPointError, BadInput):
        return None


def _in_pieces(text: bytes) -> Iterator[bytes]:
    """A long list as several. The parser takes ten times a text's size, and holds the GIL until it has done."""
    start = 1
    while len(text) - start > _PIECE_BYTES:
        comma = text.rindex(b",", start, start + _PIECE_BYTES)
        yield b"[%b]" % text[start:comma]
        start = comma + 1
    yield b"[" + text[start:]


def narrow(array: Array, dtype: np.dtype[Any]) -> Array:
    """Casts, but refuses a number that would change by more than rounding."""
    if array.dtype == dtype:
        return array
    with suppress(FloatingPointError, OverflowError), np.errstate(over="raise"):
        narrowed = array.astype(dtype)
        if dtype.kind not in "iu" or np.array_equal(narrowed, array):
            return narrowed
    raise BadInput(f"a number is out of range for {DATATYPES[dtype]}")


def _shape_of(values: Any, depth_left: int) -> Shape:
    length = len(values)
    if not length or not isinstance(values[0], JsonArray):
        return (length,)
    if depth_left == 1:
        raise BadInput(f"the array is nested over {MOST_DIMENSIONS} deep")
    shapes = {_shape_of(row, depth_left - 1) if isinstance(row, JsonArray) else () for row in values}
    if len(shapes) > 1:
        raise BadInput("the array's rows differ in length or depth")
    return (length, *shapes.pop())


def _read_one_by_one(values: Any, depth: int, dtype: np.dtype[Any]) -> Array:
    items = values.as_list()
    for _ in range(depth - 1):
        items = [item for row in items for item in row]
    if dtype.kind in "iu":
        items = [int(item) if type(item) is float and item.is_integer() else item for item in items]
    allowed = _PYTHON_TYPES[dtype.kind]
    for index, item in enumerate(items):
        if type(item) not in allowed:
            raise BadInput(f"element {index} is {_kind_of(item)}; expected {DATATYPES[dtype]}")
    return np.array(items, np.float64 if dtype.kind == "f" else object)


def _kind_of(item: object) -> str:
    kinds = {
        str: "a string",
        bool: "a boolean",
        int: "a number",
        float: "a fraction",
        list: "an array",
        dict: "an object",
    }
    return kinds.get(type(item), "null")


def encode(document: Any) -> bytes:
    """NaN and infinity become `null`."""
    return orjson.dumps(document, _as_list, _WITH_ARRAYS)


def encode_parts(array: Array, parts: int) -> list[bytes]:
    """Its elements, shared out evenly as flat lists."""
    rows = array.reshape(parts, array.size // parts)
    if array.dtype.kind == "O":  # a string may hold anything
        return list(map(encode, rows))
    return [row[1:] + b"]" for row in encode(rows).split(b"]")[:parts]]


def encode_in_slices(document: Any) -> bytes:
    """The same bytes. On a thread, it lets the event loop in between slices."""
    return encode(_sliced(document))


def _as_list(array: Array) -> Any:
    return array.tolist()


def _sliced(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sliced(item) for key, item in value.items()}
    if not isinstance(value, list | np.ndarray):
        return value
    step = _ITEMS_AT_ONCE if isinstance(value, list) else _NUMBERS_AT_ONCE
    if len(value) <= step:
        return [_sliced(item) for item in value] if isinstance(value, list) else orjson.Fragment(encode(value))
    slices = [encode(value[start : start + step])[1:-1] for start in range(0, len(value), step)]
    return orjson.Fragment(b"[%b]" % b",".join(slices))
