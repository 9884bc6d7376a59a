"""gzip and deflate, both ways."""

import zlib

from ranvier.errors import BadInput, TooLarge

SMALLEST_COMPRESSED = 512  # bytes; a shorter reply fits one packet anyway
COMPRESSING_SECONDS = 2e-8  # for each byte

_WINDOW_BITS = {b"gzip": 31, b"deflate": 15}
_EITHER_HEADER = 47
_FASTEST = 1


def choose_coding(accepted: bytes) -> bytes | None:
    """The first of our codings that an Accept-Encoding header allows."""
    offers = [offer.partition(b";") for offer in accepted.lower().replace(b" ", b"").split(b",")]
    names = [name for name, _, weight in offers if weight.rstrip(b"0.") != b"q="]
    return next((coding for coding in _WINDOW_BITS if coding in names), None)


def is_compressed(coding: bytes) -> bool:
    """Whether a body in this coding needs `decompress`. Refuses a coding that we do not speak."""
    name = coding.strip().lower()
    if name not in (b"identity", *_WINDOW_BITS):
        raise BadInput("the body has an unknown encoding; expected gzip or deflate")
    return name != b"identity"


def compress(body: bytes, coding: bytes) -> bytes:
    return zlib.compress(body, _FASTEST, _WINDOW_BITS[coding])


def decompress(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(_EITHER_HEADER)
    try:
        expanded = stream.decompress(body, limit + 1)
    except zlib.error as error:
        raise BadInput(f"the body is not compressed as its headers say: {error}") from None
    if len(expanded) > limit:
        raise TooLarge(f"the body expands past the limit of {limit:,} bytes")
    if not stream.eof or stream.unused_data:
        raise BadInput("the compressed body is cut short, or has more after its end")
    return expanded
