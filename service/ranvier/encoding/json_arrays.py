"""JSON arrays to NumPy's. The numbers of a long one never become Python objects."""

import math
import threading
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import simdjson

from ranvier.errors import BadInput
from ranvier.runtime.signature import DATATYPES, MOST_DIMENSIONS, Array, Shape, kind_of

_PIECE_BYTES = 1 << 18  # of a long list: the parser takes ten times a text's size, and holds the GIL throughout
_WIDEST: dict[str, Any] = {"f": ("d", np.float64), "i": ("i", np.int64), "u": ("u", np.uint64)}  # by NumPy's kind
_PYTHON_TYPES: dict[str, Any] = {"f": float, "i": int, "u": int, "b": bool, "O": str}
_FLAT_LISTS = {kind: msgspec.json.Decoder(list[list[item]]) for kind, item in _PYTHON_TYPES.items()}  # type: ignore[valid-type]
_TYPE_NAMES = {str: "a string", bool: "a boolean", int: "a number", float: "a fraction", list: "an array"}


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.parser: Any = simdjson.Parser()  # used again, since a new one costs a microsecond


_per_thread = _PerThread()


def read_array(text: bytes, dtype: np.dtype[Any], *, may_be_null: bool = True) -> Array:
    """In the shape of its nesting, and in the widest type of `dtype`'s kind: `narrow` casts many arrays at once.

    `null` is NaN among floats, and nothing else is converted.
    """
    if kind_of(dtype) in _WIDEST and text.find(b"[", 1) < 0:
        try:
            if len(text) <= _PIECE_BYTES:
                return _read_numbers(_per_thread.parser.parse(text), dtype)
            return np.concatenate([_read_numbers(_per_thread.parser.parse(piece), dtype) for piece in _in_pieces(text)])
        except AttributeError, TypeError, ValueError, RuntimeError:
            pass  # it holds something besides numbers, which is converted or named below
    try:
        values: Any = simdjson.Parser().parse(text)
    except ValueError, RuntimeError:
        raise BadInput("the array holds a number that is out of range, or a string that is not UTF-8") from None
    if not isinstance(values, simdjson.Array):
        raise BadInput("expected an array")
    shape = _shape_of(values, MOST_DIMENSIONS)
    try:
        array = _read_numbers(values, dtype)
    except KeyError, TypeError, ValueError, RuntimeError:
        array = _read_one_by_one(values, len(shape), dtype, may_be_null)
    if array.size != math.prod(shape):
        raise BadInput("the array's rows differ in length or depth")
    return array.reshape(shape)


def read_flat_lists(texts: Sequence[msgspec.Raw], lengths: list[int], dtype: np.dtype[Any]) -> Array | None:
    """Many short arrays end to end, in one call. None unless each is flat, of its length, and holds no `null`."""
    try:
        lists = _FLAT_LISTS[kind_of(dtype)].decode(b"[%b]" % b",".join(texts))
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
    if list(map(len, lists)) != lengths:
        return None
    return np.fromiter(chain.from_iterable(lists), np.float64 if kind_of(dtype) == "f" else object)


@np.errstate(over="raise")
def narrow(array: Array, dtype: np.dtype[Any]) -> Array:
    """Casts, but refuses a number that would change by more than rounding."""
    try:
        narrowed = array.astype(dtype, copy=False)
        if narrowed is array or kind_of(dtype) not in "iu" or np.array_equal(narrowed, array):
            return narrowed
    except FloatingPointError, OverflowError:
        pass
    raise BadInput(f"a number is out of range for {DATATYPES[dtype]}")


def _read_numbers(values: Any, dtype: np.dtype[Any]) -> Array:
    buffer_type, widest = _WIDEST[kind_of(dtype)]
    return np.frombuffer(values.as_buffer(of_type=buffer_type), widest)


def _in_pieces(text: bytes) -> Iterator[bytes]:
    """A long flat list as several."""
    start = 1
    while start < len(text):
        end = text.rindex(b",", start, start + _PIECE_BYTES) if len(text) - start > _PIECE_BYTES else len(text) - 1
        if not (piece := text[start:end]) or piece.isspace():
            raise ValueError("a comma too many")
        yield b"[%b]" % piece
        start = end + 1


def _shape_of(values: Any, depth_left: int) -> Shape:
    length = len(values)
    if not length or not isinstance(values[0], simdjson.Array):
        return (length,)
    if depth_left == 1:
        raise BadInput(f"the array is nested over {MOST_DIMENSIONS} deep")
    shapes = {_shape_of(row, depth_left - 1) if isinstance(row, simdjson.Array) else () for row in values}
    if len(shapes) > 1:
        raise BadInput("the array's rows differ in length or depth")
    return (length, *shapes.pop())


def _read_one_by_one(values: Any, depth: int, dtype: np.dtype[Any], may_be_null: bool) -> Array:
    items = values.as_list()
    for _ in range(depth - 1):
        items = [item for row in items for item in row]
    if kind_of(dtype) in "iu":
        items = [int(item) if type(item) is float and item.is_integer() else item for item in items]
    allowed = {_PYTHON_TYPES[kind_of(dtype)]}
    if kind_of(dtype) == "f":
        allowed |= {int, type(None)} if may_be_null else {int}
    for index, item in enumerate(items):
        if type(item) not in allowed:
            found = "null" if item is None else _TYPE_NAMES.get(type(item), "an object")
            raise BadInput(f"element {index} is {found}; expected {_expectation(dtype)}")
    return np.array(items, np.float64 if kind_of(dtype) == "f" else object)


def _expectation(dtype: np.dtype[Any]) -> str:
    return (
        "a whole number"
        if kind_of(dtype) in "iu"
        else {"f": "a number", "b": "a boolean", "O": "a string"}[kind_of(dtype)]
    )
