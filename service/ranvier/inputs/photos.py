"""A colour picture as a Hugging Face image processor gives it to its model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ranvier.errors import SetupError

CROPPED_BELOW = 384  # pixels; at this size and above, ConvNeXt's processor squeezes the whole picture in
MOST_RESIZED = 20  # times the area that is kept


class PhotoTransform:
    def __init__(self, config: dict[str, Any]) -> None:
        """`config` is that of preprocessor_config.json."""
        size, crop = config.get("size"), config.get("crop_size") if config.get("do_center_crop") else None
        is_square = isinstance(size, int) and not (crop or config.get("crop_pct"))
        edge = None if is_square else size if isinstance(size, int) else (size or {}).get("shortest_edge")
        if edge and config.get("crop_pct"):
            size, crop, edge = edge, edge, int(edge / config["crop_pct"]) if edge < CROPPED_BELOW else None
        self._edge: int = edge or 0
        self._size, self._crop = None if edge else _width_and_height(size), crop and _width_and_height(crop)
        if not (self._size or self._crop):
            raise SetupError("preprocessor_config.json gives the pictures no fixed size")
        self.shape = 3, *reversed(self._crop or self._size or ())
        self._filter = Image.Resampling(config.get("resample", Image.Resampling.BILINEAR))
        self._scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
        is_normalised = config.get("do_normalize", True)
        self._mean = np.float32(config.get("image_mean", 0.5) if is_normalised else 0)
        self._spread = np.float32(config.get("image_std", 0.5) if is_normalised else 1)

    def __call__(self, picture: Image.Image) -> NDArray[np.float32]:
        """Of its `shape`: (3, height, width)."""
        short = min(picture.size)
        width, height = self._size or (self._edge * side // short for side in picture.size)
        across, down = self._crop or (width, height)
        left, top = (width - across) // 2, (height - down) // 2
        if width * height <= MOST_RESIZED * across * down:
            picture = picture.resize((width, height), self._filter).crop((left, top, left + across, top + down))
        else:  # a thin strip would grow enormous before it was cropped
            scale = picture.width / width, picture.height / height
            box = left * scale[0], top * scale[1], (left + across) * scale[0], (top + down) * scale[1]
            picture = picture.resize((across, down), self._filter, box)
        pixels = (np.asarray(picture, np.float32) * np.float32(self._scale) - self._mean) / self._spread
        return pixels.transpose(2, 0, 1)


def _width_and_height(size: Any) -> tuple[int, int] | None:
    if isinstance(size, dict):
        return (size["width"], size["height"]) if "width" in size else None
    return (size, size) if size else None
