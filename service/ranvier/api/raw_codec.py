"""Tensors as raw bytes: little-endian and row-major, with each string after its length in four bytes."""

import math

import numpy as np

from ranvier.errors import BadInput
from ranvier.runtime.signature import DTYPES, Array, Shape


def from_raw(raw: bytes | memoryview, datatype: str, shape: Shape) -> Array:
    dtype, count = DTYPES[datatype], math.prod(shape)
    if datatype == "BYTES":
        return as_texts(_split_strings(memoryview(raw), count)).reshape(shape)
    if len(raw) != count * dtype.itemsize:
        raise BadInput(
            f"its data is {len(raw):,} bytes; {datatype} of shape {list(shape)} takes {count * dtype.itemsize:,}"
        )
    if datatype == "BOOL":
        return np.frombuffer(raw, np.uint8).reshape(shape).astype(bool)  # any byte but 0 and 1 is undefined in a bool
    return np.ndarray(shape, dtype, raw)


def to_raw(array: Array) -> bytes:
    if array.dtype.kind != "O":
        return array.tobytes()
    return b"".join([len(raw).to_bytes(4, "little") + raw for raw in map(str.encode, array.flat)])


def to_raws(array: Array, parts: int) -> list[bytes]:
    """Its rows, shared out evenly."""
    if parts == 1:
        return [to_raw(array)]
    if array.dtype.kind == "O" or not array.size:
        return list(map(to_raw, np.split(array, parts)))
    raw, size = array.tobytes(), array.nbytes // parts
    return [raw[start : start + size] for start in range(0, len(raw), size)]


def as_texts(strings: list[bytes]) -> Array:
    try:
        return np.array([string.decode() for string in strings], object)
    except UnicodeDecodeError:
        raise BadInput("a string is not UTF-8, as ONNX strings must be") from None


def _split_strings(raw: memoryview, count: int) -> list[bytes]:
    strings: list[bytes] = []
    end = 0
    while len(strings) < count and end + 4 <= len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        strings.append(bytes(raw[start:end]))
    if len(strings) != count or end != len(raw):
        raise BadInput(f"its {len(raw):,} bytes of data are not {count:,} strings, each after its length in 4 bytes")
    return strings
