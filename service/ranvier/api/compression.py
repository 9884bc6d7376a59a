"""gzip and deflate, both ways."""

import zlib

from ranvier.errors import BadInput, TooLarge

_WINDOW_BITS = {b"gzip": 31, b"deflate": 15}
_EITHER_HEADER = 47

CODINGS = (b"identity", *_WINDOW_BITS)
SMALLEST_COMPRESSED = 512  # bytes; a shorter reply fits one packet anyway


def choose_coding(accept_encoding: bytes) -> bytes | None:
    offers = [offer.partition(b";") for offer in accept_encoding.lower().replace(b" ", b"").split(b",")]
    accepted = [name for name, _, weight in offers if weight.rstrip(b"0.") != b"q="]
    return next((coding for coding in _WINDOW_BITS if coding in accepted), None)


def compress(body: bytes, coding: bytes) -> bytes:
    return zlib.compress(body, 1, _WINDOW_BITS[coding])


def coded(headers: bytes, coding: bytes) -> bytes:
    return b"%bcontent-encoding: %b\r\nvary: accept-encoding\r\n" % (headers, coding)


def decompress(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(_EITHER_HEADER)
    try:
        expanded = stream.decompress(body, limit + 1)
    except zlib.error as error:
        raise BadInput(f"the body is not compressed as Content-Encoding says: {error}") from None
    if len(expanded) > limit:
        raise TooLarge(f"the body expands past the limit of {limit:,} bytes")
    if not stream.eof or stream.unused_data:
        raise BadInput("the compressed body is cut short, or has more after its end")
    return expanded
