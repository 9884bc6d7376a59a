"""Reads an image file, a PDF or an array of pixels as 8-bit grey, or a picture in colour."""

from collections.abc import Iterator
from importlib import import_module
from io import BytesIO
from itertools import count
from typing import Any, NamedTuple

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ranvier.errors import BadInput, RanvierError, TooLarge
from ranvier.inputs import pdf
from ranvier.inputs.digits import FRAME, WORKING_SIDE, working_scale
from ranvier.inputs.ink import Gray
from ranvier.inputs.png import PlainPng, plain_png

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "HEIF")
DIGIT_SIDE = 2 * WORKING_SIDE
LARGEST_PAGES = 4  # a file may have as many pixels as this many pages at the limit

_WITH_PAGES = ("TIFF", "HEIF")  # other formats' later frames are animation, or a camera's previews
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height

for plugin in ("Png", "Jpeg", "WebP", "Bmp", "Gif", "Tiff"):  # or the first request would wait for all of Pillow's
    import_module(f"PIL.{plugin}ImagePlugin")
pillow_heif.register_heif_opener(thumbnails=False, decode_threads=1)
Image.MAX_IMAGE_PIXELS = None  # the configured limit applies instead


class Page(NamedTuple):
    gray: Gray  # as a viewer shows it, upright and on a background, though smaller if it is large
    size: tuple[float, float]  # its width and height before that


class ImageFile:
    """An encoded image or a PDF. A page's size is read from its header, before any memory is spent on it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._image: Image.Image | PlainPng | None = None

    @property
    def pixels(self) -> int:
        """Of its first page. 0 where the header is unreadable; `pages` says why."""
        try:
            image = self._open()
        except BadInput:
            return 0
        return image.width * image.height

    @property
    def may_be_slow(self) -> bool:
        """Whether it may take far longer to read than its first page's size suggests."""
        if not self.pixels:
            return pdf.is_pdf(self.content)
        image = self._open()
        return image.format == "HEIF" or (image.format == "TIFF" and getattr(image, "is_animated", False))

    def decode(self, most_pixels: float = float("inf")) -> Gray:
        """Its only page."""
        return next(self.pages(DIGIT_SIDE, 1, most_pixels)).gray

    def pages(self, side: int, most_pages: int, most_pixels: float) -> Iterator[Page]:
        """One at a time. A large one is reduced towards the area of a square of that side."""
        if pdf.is_pdf(self.content):
            yield from map(Page._make, pdf.draw_pages(self.content, most_pages, side * side))
            return
        image, self._image = self._open(), None  # let go of it, or a request would hold all its pictures decoded
        try:
            if isinstance(image, PlainPng):
                check_pixels(image.width * image.height, most_pixels)
                yield Page(_channels_as_gray(image.decode()), (image.width, image.height))
            elif image.format in _WITH_PAGES:
                for frame in _frames(image, most_pages, most_pixels):
                    image.seek(frame)
                    yield _page(image, side)
            else:
                check_pixels(image.width * image.height, most_pixels)
                yield _page(image, side)
        except RanvierError:
            raise
        except Exception as error:
            raise BadInput(f"the {image.format} image is damaged: {error}") from None

    def in_colour(self, most_pixels: float) -> Image.Image:
        """Its only page, upright, and on white where it is transparent."""
        check_pixels(self.pixels, most_pixels)
        if pdf.is_pdf(self.content):
            raise BadInput("expected a picture, not a PDF")
        kind, self._image = self._open().format, None
        try:
            image: Image.Image = Image.open(BytesIO(self.content), formats=FORMATS)
            if image.format in _WITH_PAGES:
                image.seek(*_frames(image, 1, most_pixels))
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith(("I", "F")):
                image = Image.fromarray(_as_gray(image))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB")
        except RanvierError:
            raise
        except Exception as error:
            raise BadInput(f"the {kind} image is damaged: {error}") from None

    def _open(self) -> Image.Image | PlainPng:
        if self._image is None:
            try:
                self._image = plain_png(self.content) or Image.open(BytesIO(self.content), formats=FORMATS)
            except Exception:  # Pillow's readers raise many kinds on damaged files
                raise BadInput(f"not a readable image: expected {', '.join(FORMATS)} or PDF") from None
        return self._image


def check_pixels(pixels: int, most: float, whose: str = "the image has") -> None:
    if pixels > most:
        raise TooLarge(f"{whose} {pixels:,} pixels; the limit is {most:,}")


def _frames(image: Image.Image, most_pages: int, most_pixels: float) -> list[int]:
    """Those that are pages, and not a scanner's small previews of them."""
    frames, pixels = [], 0
    for frame in count():
        try:
            image.seek(frame)
        except EOFError:
            break
        if not (frame and getattr(image, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & 1):
            frames.append(frame)
            check_pixels(image.width * image.height, most_pixels)
            check_pixels(pixels := pixels + image.width * image.height, LARGEST_PAGES * most_pixels, "the pages have")
        if len(frames) > most_pages or frame > 2 * most_pages:
            raise pdf.too_many_pages(most_pages)
    return frames


def _page(image: Image.Image, side: int) -> Page:
    size = image.size
    image.draft("L", (side // 2, side // 2))  # a JPEG decodes far faster at reduced size
    image.load()
    is_sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
    ImageOps.exif_transpose(image, in_place=True)
    return Page(_as_gray(image, side), size[::-1] if is_sideways else size)


def _channels_as_gray(pixels: NDArray[Any]) -> Gray:
    if pixels.shape[2] == 4:
        return _as_gray(Image.fromarray(pixels))
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]


def _as_gray(image: Image.Image, side: int = DIGIT_SIDE) -> Gray:
    if image.mode.startswith(("I", "F")):  # converting would clip 16-bit and float pixels
        deep = np.nan_to_num(np.asarray(image, np.float32), copy=False, posinf=0, neginf=0)
        brightest = max(float(deep.max()), 1.0)
        return cv2.convertScaleAbs(deep, alpha=255 / brightest if not 1 < brightest < 256 else 1)
    if image.has_transparency_data:
        return _reduced(_on_contrasting_background(image.convert("LA")), side)
    return _reduced(image.convert("L"), side)


def _reduced(gray: Image.Image, side: int) -> Gray:
    """Pillow hands pixels over slowly, and holds the GIL meanwhile."""
    factor = int(1 / working_scale(gray.height, gray.width, side))
    return np.asarray(gray.reduce(factor) if factor > 1 else gray)


def _on_contrasting_background(image: Image.Image) -> Image.Image:
    gray, alpha = image.split()
    darkest, lightest, _, _ = cv2.minMaxLoc(np.asarray(gray), np.asarray(alpha))
    level = cv2.mean(np.asarray(gray), np.asarray(alpha))[0]
    holds_its_own_paper = lightest - darkest > 128 and cv2.mean(np.asarray(alpha))[0] > 128
    is_light = level > 128
    background = Image.new("L", image.size, 255 if is_light == holds_its_own_paper else 0)
    background.paste(gray, mask=alpha)
    return background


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
