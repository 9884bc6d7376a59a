"""Reads an image file or an array of pixels as 8-bit grey."""

from importlib import import_module
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ranvier.errors import BadInput
from ranvier.inputs.digits import FRAME, WORKING_SIDE, working_scale
from ranvier.inputs.ink import Gray
from ranvier.inputs.png import PlainPng, plain_png

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")

_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height

for plugin in ("Png", "Jpeg", "WebP", "Bmp", "Gif", "Tiff"):  # or the first request would wait for all of Pillow's
    import_module(f"PIL.{plugin}ImagePlugin")
Image.MAX_IMAGE_PIXELS = None  # the tasks apply the configured limit instead


class ImageFile:
    """An encoded image. Its size is read from the header alone, before any memory is spent on it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._image: Image.Image | PlainPng | None = None
        self.upright_size = (0, 0)  # width and height, once decoded

    @property
    def pixels(self) -> int:
        """0 where the header is unreadable; `decode` says why."""
        try:
            image = self._open()
        except BadInput:
            return 0
        return image.width * image.height

    def decode(self) -> Gray:
        """The picture as a viewer shows it, upright and on a background, though smaller if it is large."""
        image, self._image = self._open(), None  # let go of it, or a request would hold all its pictures decoded
        try:
            if isinstance(image, PlainPng):
                self.upright_size = image.width, image.height
                return _channels_as_gray(image.decode())
            size = image.size
            image.draft("L", (WORKING_SIDE, WORKING_SIDE))  # a JPEG decodes far faster at reduced size
            image.load()
            self.upright_size = size[::-1] if image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS else size
            ImageOps.exif_transpose(image, in_place=True)
            return _as_gray(image)
        except Exception as error:
            raise BadInput(f"the {image.format} image is damaged: {error}") from None

    def _open(self) -> Image.Image | PlainPng:
        if self._image is None:
            try:
                self._image = plain_png(self.content) or Image.open(BytesIO(self.content), formats=FORMATS)
            except Exception:  # Pillow's readers raise many kinds on damaged files
                raise BadInput(f"not a readable image: expected {', '.join(FORMATS)}") from None
        return self._image


def _channels_as_gray(pixels: NDArray[Any]) -> Gray:
    if pixels.shape[2] == 4:
        return _as_gray(Image.fromarray(pixels))
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]


def _as_gray(image: Image.Image) -> Gray:
    if image.mode.startswith(("I", "F")):  # converting would clip 16-bit and float pixels
        deep = np.nan_to_num(np.asarray(image, np.float32), copy=False, posinf=0, neginf=0)
        brightest = max(float(deep.max()), 1.0)
        return cv2.convertScaleAbs(deep, alpha=255 / brightest if not 1 < brightest < 256 else 1)
    if image.has_transparency_data:
        return _on_contrasting_background(image.convert("LA"))
    return _reduced(image.convert("L"))


def _reduced(gray: Image.Image) -> Gray:
    """To no less than twice the working size. Pillow hands pixels over slowly, and holds the GIL meanwhile."""
    factor = int(0.5 / working_scale(gray.height, gray.width))
    return np.asarray(gray.reduce(factor) if factor > 1 else gray)


def _on_contrasting_background(image: Image.Image) -> Gray:
    gray, alpha = image.split()
    darkest, lightest, _, _ = cv2.minMaxLoc(np.asarray(gray), np.asarray(alpha))
    level = cv2.mean(np.asarray(gray), np.asarray(alpha))[0]
    holds_its_own_paper = lightest - darkest > 128 and cv2.mean(np.asarray(alpha))[0] > 128
    is_light = level > 128
    background = Image.new("L", image.size, 255 if is_light == holds_its_own_paper else 0)
    background.paste(gray, mask=alpha)
    return _reduced(background)


def from_pixels(pixels: NDArray[Any]) -> Gray:
    """784 numbers or a 2-D array, in 0..1 or 0..255."""
    if pixels.shape == (FRAME * FRAME,):
        pixels = pixels.reshape(FRAME, FRAME)
    if pixels.ndim != 2 or pixels.size == 0:
        raise BadInput(f"pixels have shape {list(pixels.shape)}; expected 784 numbers or a 2-D array")
    lowest, highest, _, _ = cv2.minMaxLoc(pixels)
    if lowest < -0.01 or highest > 255:
        raise BadInput(f"pixels run from {lowest:g} to {highest:g}; expected 0..1 or 0..255")
    return cv2.convertScaleAbs(pixels, alpha=255 if highest <= 1.01 else 1)


def encode_png(gray: Gray) -> bytes:
    file = BytesIO()
    Image.fromarray(gray).save(file, "PNG")
    return file.getvalue()
