"""Names what a picture shows."""

import math
from collections.abc import Sequence
from itertools import batched
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from PIL import Image

from ranvier.errors import TooLarge
from ranvier.inputs.images import ImageFile
from ranvier.inputs.photos import PhotoTransform
from ranvier.runtime.model import Model
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, best_label, rows_of
from ranvier.tasks.encoders.encoder_task import card_of, label_shares
from ranvier.tasks.image_task import ImageTask, result_seconds
from ranvier.tasks.schemas import Label, Options

PICTURES_A_RUN = 8
PICTURES_SHARE = 1 / 8  # of the memory budget, that one request may take
RESIZING_SECONDS = 2e-3


class BestOptions(Options, frozen=True, kw_only=True):
    top: Annotated[int, Meta(ge=1, le=100, description="How many labels to give probabilities for.")] = 5


class LabelledPicture(Label):
    probabilities: Annotated[dict[str, float], Meta(description="Of the best few labels, the best first.")]


class ClassifyImages(ImageTask[Array]):
    name = manifest_task = "classify-images"
    default_model = ""
    is_encoder = True
    path = "/v1/images/classify"
    summary = "Name what a picture shows."
    options = BestOptions
    result = LabelledPicture

    @classmethod
    def suits(cls, model: Model) -> bool:
        return bool(model.card and model.card.is_for("ForImageClassification"))

    @classmethod
    def cost(cls, given: ImageFile | Array) -> float:
        return super().cost(given) + RESIZING_SECONDS

    def load(self) -> None:
        self._card = card_of(self.model)
        self._transform = PhotoTransform(self._card.read("preprocessor_config.json"))
        self._labels, self._picture_bytes = self._card.labels, math.prod(self._transform.shape) * np.float32().nbytes

    def read(self, given: ImageFile | Array) -> Array:
        if isinstance(given, ImageFile):
            return self._transform(given.in_colour(self.settings.max_image_pixels))
        return self._transform(Image.fromarray(self.gray(given)).convert("RGB"))

    def check_size(self, inputs: Sequence[Any]) -> None:
        """However small its file, a picture becomes as many numbers as the model takes."""
        most = max(1, int(PICTURES_SHARE * self.settings.max_buffered_bytes / self._picture_bytes))
        if len(inputs) > most:
            raise TooLarge(f"the request has {len(inputs):,} pictures; this model's limit is {most:,}")

    def plan(self, items: list[Array], options: BestOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [self._result(label_shares(self._card, row), options.top) for row in rows_of(outputs)]

        runs = [run for part in batched(items, PICTURES_A_RUN, strict=False) for run in self.runs_of(np.array(part))]
        return Plan(runs, self.outputs[:1], finish, result_seconds(len(items), with_pixels=True))

    def _result(self, shares: Array, top: int) -> Result:
        """Of two classes with one name, such as ImageNet's cranes, the likelier is given."""
        best: dict[str, float] = {}
        for index in np.argsort(-shares)[:top].tolist():
            best.setdefault(self._labels[index], round(float(shares[index]), 6))
        return best_label(self._labels, shares) | {"probabilities": best}
