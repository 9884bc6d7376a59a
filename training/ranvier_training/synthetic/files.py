"""Saves a scan (dark on white) in the kinds of file that simple readers get wrong."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps


def saved(picture: Image.Image, form: str = "PNG", **options: Any) -> bytes:
    file = BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()


def _transparent(scan: Image.Image, level: int) -> bytes:
    return saved(Image.merge("RGBA", [Image.new("L", scan.size, level)] * 3 + [ImageOps.invert(scan)]))


def _sideways(scan: Image.Image) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(scan.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)


def _photo(scan: Image.Image) -> bytes:
    page = Image.new("L", (4000, 3000), 225)
    page.paste(ImageOps.scale(scan.point(lambda value: value * 225 // 255), 12, Image.Resampling.BILINEAR), (1500, 800))
    return saved(page, "JPEG")


FILE_KINDS: dict[str, Callable[[Image.Image], bytes]] = {
    "dark on transparent": lambda scan: _transparent(scan, 0),
    "light on transparent": lambda scan: _transparent(scan, 255),
    "palette": lambda scan: saved(scan.convert("RGB").quantize(4)),
    "16 bits": lambda scan: saved(Image.fromarray(np.asarray(scan, np.uint16) * 257)),
    "CMYK": lambda scan: saved(scan.convert("CMYK"), "JPEG"),
    "EXIF rotation": _sideways,
    "12 megapixels": _photo,
}
