"""Sizes up a protobuf message before it is parsed, since two bytes on the wire can become a hundred in memory."""

from collections.abc import Iterator
from itertools import chain

from ranvier.errors import BadInput, TooLarge

MOST_FIELDS = 10_000  # of a request and its tensors, besides their contents
LARGEST_DESCRIPTION = 1 << 20  # bytes of names, shapes and parameters
CONTENTS_GROWTH = 8  # a number of one byte takes eight once parsed

_INPUTS, _OUTPUTS, _RAW_CONTENTS = 5, 6, 7  # fields of a ModelInferRequest
_CONTENTS = 5  # of an input
_VARINT, _LENGTH, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def parsed_size(request: bytes) -> int:
    """Roughly the memory that a ModelInferRequest's typed contents will take. Refuses one that is mostly framing."""
    fields = described = contents = 0
    for number, content in _fields(memoryview(request)):
        is_tensor = number in (_INPUTS, _OUTPUTS)
        for inner, part in chain([(0, content[:0])], _fields(content)) if is_tensor else [(0, content)]:
            fields += 1
            if (number, inner) == (_INPUTS, _CONTENTS):
                contents += len(part)
            elif number != _RAW_CONTENTS:
                described += len(part)
            if fields > MOST_FIELDS or described > LARGEST_DESCRIPTION:
                raise TooLarge(
                    f"the request has over {MOST_FIELDS:,} fields, or over 1 MiB of names, shapes and parameters"
                )
    return CONTENTS_GROWTH * contents


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each one's number and bytes. A varint has none."""
    place = 0
    try:
        while place < len(message):
            tag, place = _varint(message, place)
            size, place = _varint(message, place) if tag & 7 in (_VARINT, _LENGTH) else (_FIXED_SIZES[tag & 7], place)
            size *= tag & 7 != _VARINT
            yield tag >> 3, message[place : place + size]
            place += size
    except LookupError:
        raise BadInput("the request is not a valid ModelInfer message") from None


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for place in range(start, start + 10):
        value |= (message[place] & 0x7F) << 7 * (place - start)
        if message[place] < 0x80:
            return value, place + 1
    raise IndexError
