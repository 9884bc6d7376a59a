"""Tensors as raw bytes: little-endian and row-major, with each string after its length in four bytes."""

import math
from collections.abc import Iterable

import numpy as np

from ranvier.errors import BadInput
from ranvier.runtime.signature import DTYPES, Array, Shape


def wrong_size(size: int, datatype: str, shape: Shape) -> BadInput:
    expected = math.prod(shape) * DTYPES[datatype].itemsize
    return BadInput(f"its data is {size:,} bytes; {datatype} of shape {list(shape)} takes {expected:,}")


def numbers_from_raw(raw: bytes | memoryview, datatype: str) -> Array:
    if datatype == "BOOL":
        return np.frombuffer(raw, np.uint8).astype(bool)  # any byte but 0 and 1 is undefined in a bool
    return np.frombuffer(raw, DTYPES[datatype])


def strings_from_raw(raw: bytes | memoryview, count: int) -> Array:
    strings: list[bytes] = []
    end = 0
    while len(strings) < count and end + 4 <= len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        strings.append(bytes(raw[start:end]))
    if len(strings) != count or end != len(raw):
        raise BadInput(f"its {len(raw):,} bytes of data are not {count:,} strings, each after its length in 4 bytes")
    return as_texts(strings)


def as_texts(strings: Iterable[bytes]) -> Array:
    try:
        return np.array([string.decode() for string in strings], object)
    except UnicodeDecodeError:
        raise BadInput("a string is not UTF-8, as ONNX strings must be") from None


def to_raws(arrays: list[Array]) -> list[bytes]:
    """Of arrays of one type."""
    if arrays[0].dtype.kind != "O":
        return [array.tobytes() for array in arrays]
    return [b"".join([len(raw).to_bytes(4, "little") + raw for raw in map(str.encode, each.flat)]) for each in arrays]
