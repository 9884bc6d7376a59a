"""What the tasks on images share."""

import base64
import binascii
import os
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, ClassVar

import cv2
import numpy as np
from msgspec import Meta, Raw
from PIL import Image

from ranvier.encoding.json_arrays import read_array
from ranvier.errors import BadInput
from ranvier.inputs.digits import FRAME
from ranvier.inputs.folders import IMAGE_SUFFIXES, Entry, FileOptions, Named
from ranvier.inputs.images import DIGIT_SIDE, ImageFile, Page, check_pixels, from_pixels
from ranvier.inputs.ink import Gray
from ranvier.runtime.signature import Array, Tensors
from ranvier.runtime.summaries import Features, as_feature, of_numbers
from ranvier.settings import Settings
from ranvier.tasks.base import Task, as_numbers
from ranvier.tasks.schemas import InputField, Options

BLANK = np.zeros((FRAME, FRAME), np.uint8)
_BRIGHTNESS = np.float32(1 / 255)
_DOUBLE = np.dtype(np.float64)
_SEVEN = ("......", ".####.", "....#.", "...#..", "..#...", "..#...", "......")
_SLOW_FILE_SECONDS = 1.0  # enough to count as long work
_LARGE_FILE = 600_000  # bytes; of such a file, even the header may be slow to read


class PreviewOptions(Options, frozen=True, kw_only=True):
    preview: Annotated[bool, Meta(description="Add the 28x28 image that the model saw.")] = False


def _read_image(field: InputField, text: Raw) -> ImageFile | Array:
    if memoryview(text)[0] == ord("["):  # pixels go straight into an array
        return read_array(bytes(text), _DOUBLE, may_be_null=False)
    return _from_base64(field.validated(text))


def _from_base64(value: str) -> ImageFile:
    if value.startswith(("http://", "https://", "file:")):
        raise BadInput("the server fetches no URL; send the image itself")
    try:
        encoded = value.partition(",")[2] if value.startswith("data:") else value
        return ImageFile(base64.urlsafe_b64decode(encoded + "=="))  # either alphabet, padded or not
    except binascii.Error, ValueError:
        raise BadInput("the image is not valid base64") from None


IMAGES = InputField(
    "images",
    str | list[float | list[float]],
    "an image must be a base64 string, a data: URL or a list of pixels; for one image, list it alone",
    _read_image,
)


class ImageTask[Item](Task[Item]):
    """An input is an ImageFile or an array of pixels."""

    fields = (IMAGES,)
    options: ClassVar[type[Options]] = PreviewOptions
    example_request = {"images": [[[int(pixel == "#") for pixel in row] for row in _SEVEN]]}
    media_type = "image/png"
    suffixes = IMAGE_SUFFIXES

    @classmethod
    def from_file(cls, content: bytes, charset: str | None, settings: Settings) -> list[ImageFile]:
        return [ImageFile(content)]

    @classmethod
    def from_python(cls, given: Any) -> ImageFile | Array:
        """A path, the bytes of a file, a Pillow image or an array."""
        if isinstance(given, np.ndarray) and given.ndim == 3 and given.dtype == np.uint8 and given.shape[2] in (3, 4):
            given = Image.fromarray(given)
        if isinstance(given, Image.Image):
            file = BytesIO()  # through a file, which is the one reader of every mode and orientation
            given.save(file, "PNG" if given.mode in ("P", "LA", "1") else "TIFF", exif=given.getexif())
            given = file.getvalue()
        if isinstance(given, str | os.PathLike):
            try:
                given = Path(given).read_bytes()
            except OSError as error:
                raise BadInput(f"cannot read {given}: {error.strerror}") from None
        return ImageFile(given) if isinstance(given, bytes) else as_numbers(given)

    @classmethod
    def from_argument(cls, given: Any) -> ImageFile | Array:
        return _from_base64(given) if isinstance(given, str) else cls.from_python(given)

    def inputs_in(self, file: Entry, options: FileOptions) -> Iterable[Named]:
        return [(file.name, file.read())]

    def example(self) -> Array:
        return np.eye(FRAME, dtype=np.float32)

    @classmethod
    def cost(cls, given: Any) -> float:
        if isinstance(given, ImageFile):
            if (size := len(given.content)) > _LARGE_FILE:
                return 1e-7 * size
            return _SLOW_FILE_SECONDS if given.may_be_slow else 1e-4 + 2e-8 * given.pixels + 1e-8 * size
        return 3e-5 + 2e-8 * getattr(given, "size", 0)

    def input_features(self, inputs: Sequence[Any]) -> Features:
        """Of each as it was sent, since cleaning hides a change of scanner or paper. Documents are too slow."""
        quick = [given for given in inputs if not (isinstance(given, ImageFile) and given.may_be_slow)]
        if not (pages := [page for given in quick for page in self.pages(given, DIGIT_SIDE, 1)]):
            return {}
        small = np.array([cv2.resize(gray, (FRAME, FRAME), interpolation=cv2.INTER_AREA).ravel() for gray, _ in pages])
        widths, heights = np.transpose([page.size for page in pages])
        sizes = {"picture: pixels": as_feature(widths * heights), "picture: shape": as_feature(widths / heights)}
        return of_numbers("picture", small * _BRIGHTNESS) | sizes

    def pages(self, given: ImageFile | Array, side: int, most: int) -> Iterable[Page]:
        if isinstance(given, ImageFile):
            return given.pages(side, most, self.settings.max_image_pixels)
        check_pixels(given.size, self.settings.max_image_pixels)
        gray = from_pixels(given)
        return [Page(gray, (gray.shape[1], len(gray)))]

    def gray(self, given: ImageFile | Array) -> Gray:
        (page,) = self.pages(given, DIGIT_SIDE, 1)
        return page.gray

    def batches(self, frames: Sequence[Gray]) -> list[Tensors]:
        """28x28 images in 0..1, laid out as the model takes them: flat, square or with a channel."""
        if not frames:
            return []
        pixels = np.multiply(frames[0] if len(frames) == 1 else np.array(frames), _BRIGHTNESS)
        return self.runs_of(pixels.reshape(len(frames), *self.input.stated_shape[1:]))


def result_seconds(results: int, with_pixels: bool) -> float:
    return results * (4e-5 if with_pixels else 5e-6)


def as_preview(frame: Gray | None) -> Array:
    return np.asarray((BLANK if frame is None else frame) * _BRIGHTNESS).round(3)
