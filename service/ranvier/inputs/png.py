"""Finds the pixels of a small, plain PNG. On a scan, Pillow's walk through the chunks costs as much as decoding."""

import struct
from typing import NamedTuple

from PIL import Image

LARGEST = 1 << 16  # bytes

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER, _CHUNK = struct.Struct(">II5s4x"), struct.Struct(">I4s")
_MODES = {bytes([8, kind, 0, 0, 0]): mode for kind, mode in ((0, "L"), (2, "RGB"), (6, "RGBA"))}  # not interlaced
_WITHOUT_EFFECT = {b"gAMA", b"cHRM", b"pHYs", b"sRGB", b"iCCP", b"bKGD", b"tIME"}


class PlainPng(NamedTuple):
    mode: str
    width: int
    height: int
    compressed: bytes
    format: str = "PNG"

    def decode(self) -> Image.Image:
        return Image.frombytes(self.mode, (self.width, self.height), self.compressed, "zip", self.mode)


def plain_png(content: bytes) -> PlainPng | None:
    """None for any other file, and for a PNG with a chunk that might turn or tint it."""
    place, parts = len(_START) + _HEADER.size, []
    if not (place < len(content) <= LARGEST and content.startswith(_START)):
        return None
    width, height, kind = _HEADER.unpack_from(content, len(_START))
    while kind in _MODES and width and height and place + _CHUNK.size <= len(content):
        length, name = _CHUNK.unpack_from(content, place)
        start, place = place + _CHUNK.size, place + _CHUNK.size + length + 4  # past its checksum; zlib has its own
        if name == b"IDAT":
            parts.append(content[start : start + length])
        elif name == b"IEND":
            return PlainPng(_MODES[kind], width, height, b"".join(parts))
        elif name not in _WITHOUT_EFFECT and not content.startswith((b"tEXtdate:", b"tEXtSoftware"), start - 4):
            break
    return None
