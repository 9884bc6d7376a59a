"""Rebuilds a digit from an autoencoder's code. What it cannot rebuild is unlike the digits that it knows."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from ranvier.inputs.digits import FRAME, is_in_mnist_form, normalise
from ranvier.inputs.ink import Gray
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, rows_of
from ranvier.tasks.image_task import BLANK, ImageTask, PreviewOptions, as_preview, result_seconds


class Reconstruction(Struct):
    pixels: list[list[float]]
    error: Annotated[float, Meta(description="The mean squared error.")]
    anomalous: bool
    code: list[float]
    preview: list[list[float]] | None = None


class ReconstructDigits(ImageTask[Gray]):
    """The model gives the reconstruction, then the code."""

    name = manifest_task = "reconstruct-digits"
    default_model = "digits-ae"
    path = "/v1/digits/reconstruct"
    summary = "Rebuild a digit."
    result = Reconstruction
    can_draw = True
    columns = ("mean_squared_error", "anomalous")

    @classmethod
    def method(cls) -> str:
        return "reconstruct"

    def table_rows(self, result: Result) -> Iterable[Result]:
        return [{"mean_squared_error": result["error"], "anomalous": result["anomalous"]}]

    def read(self, given: Any) -> Gray:
        gray = self.gray(given)
        # Moving an image that is already in MNIST's form would put its reconstruction out of line with it.
        frame = gray if is_in_mnist_form(gray) else normalise(gray)
        return BLANK if frame is None else frame

    def plan(self, items: list[Gray], options: PreviewOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            runs = zip(items, rows_of(outputs, 0), rows_of(outputs, 1), strict=True)
            return [self._result(frame, rebuilt.reshape(FRAME, FRAME), code, options) for frame, rebuilt, code in runs]

        return Plan(self.batches(items), self.outputs[:2], finish, result_seconds(len(items), with_pixels=True))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("anomalous" if result["anomalous"] else "normal", None)]

    def _result(self, frame: Gray, rebuilt: Array, code: Array, options: PreviewOptions) -> Result:
        difference = (rebuilt - frame / np.float32(255)).ravel()
        error = float(difference @ difference) / difference.size
        threshold = self.manifest.anomaly_threshold
        # Four decimals are finer than any input, and halve the reply.
        result = {"pixels": rebuilt.round(4), "error": error, "anomalous": bool(threshold and error > threshold)}
        return result | {"code": code} | ({"preview": as_preview(frame)} if options.preview else {})
