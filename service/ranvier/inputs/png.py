"""Reads a small, plain PNG in a third of Pillow's time: on a scan, decoding costs more than the network."""

import struct
from typing import Any, NamedTuple

import kornia_rs
from numpy.typing import NDArray

MOST_BYTES, MOST_PIXELS = 1 << 16, 1 << 17  # this decoder holds the GIL, and gains nothing on a large picture

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER, _CHUNK = struct.Struct(">II5s4x"), struct.Struct(">I4s")
_MODES = {bytes([8, kind, 0, 0, 0]): mode for kind, mode in ((0, "mono"), (2, "rgb"), (6, "rgba"))}  # not interlaced
_HARMLESS = {b"IDAT", b"gAMA", b"cHRM", b"pHYs", b"sRGB", b"bKGD", b"tIME"}


class PlainPng(NamedTuple):
    mode: str
    width: int
    height: int
    content: bytes
    format: str = "PNG"

    def decode(self) -> NDArray[Any]:
        """Height, width and 1, 3 or 4 channels."""
        pixels: NDArray[Any] = kornia_rs.io.decode_image_png_u8(self.content, (self.height, self.width), self.mode)
        return pixels


def plain_png(content: bytes) -> PlainPng | None:
    """None for any other file, and for a PNG with a chunk that might turn or tint it."""
    place = len(_START) + _HEADER.size
    if not (place < len(content) <= MOST_BYTES and content.startswith(_START)):
        return None
    width, height, kind = _HEADER.unpack_from(content, len(_START))
    if kind not in _MODES or not 0 < width * height <= MOST_PIXELS:
        return None
    while place + _CHUNK.size <= len(content):
        length, name = _CHUNK.unpack_from(content, place)
        if name == b"IEND":
            return PlainPng(_MODES[kind], width, height, content)
        if name not in _HARMLESS and not content.startswith((b"tEXtdate:", b"tEXtSoftware"), place + 4):
            break
        place += _CHUNK.size + length + 4  # and its checksum
    return None
