"""What the tasks on images share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ranvier.errors import TooLarge
from ranvier.inputs.digits import FRAME
from ranvier.inputs.images import ImageFile, from_pixels
from ranvier.inputs.ink import Gray
from ranvier.runtime.signature import Array, Tensors
from ranvier.tasks.base import Item, Task

BLANK = np.zeros((FRAME, FRAME), np.uint8)
_BRIGHTNESS = np.float32(1 / 255)


class ImageTask(Task[Item]):
    """An input is an ImageFile or an array of pixels."""

    def example(self) -> Array:
        return np.eye(FRAME, dtype=np.float32)

    def cost(self, given: Any) -> float:
        if isinstance(given, ImageFile):
            size = len(given.content)  # of a large file, even the header may be slow to read
            return 1e-7 * size if size > 600_000 else 1e-4 + 2e-8 * given.pixels + 1e-8 * size
        return 3e-5 + 2e-8 * getattr(given, "size", 0)

    def gray(self, given: ImageFile | Array) -> Gray:
        limit = self.settings.max_image_pixels
        pixels = given.pixels if isinstance(given, ImageFile) else given.size
        if pixels > limit:
            raise TooLarge(f"the image has {pixels:,} pixels; the limit is {limit:,}")
        return given.decode() if isinstance(given, ImageFile) else from_pixels(given)

    def batches(self, frames: Sequence[Gray]) -> list[Tensors]:
        """28x28 images in 0..1, laid out as the model takes them: flat, square or with a channel."""
        if not frames:
            return []
        pixels = np.multiply(frames[0] if len(frames) == 1 else np.array(frames), _BRIGHTNESS)
        return self.runs_of(pixels.reshape(len(frames), *self.input.stated_shape[1:]))


def result_seconds(results: int, with_pixels: bool) -> float:
    return results * (4e-5 if with_pixels else 5e-6)


def as_preview(frame: Gray | None) -> Array:
    return np.round((BLANK if frame is None else frame) * _BRIGHTNESS, 3)
