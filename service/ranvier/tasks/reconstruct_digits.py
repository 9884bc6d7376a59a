"""Rebuilds a digit from an autoencoder's code. What it cannot rebuild is unlike the digits that it knows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ranvier.inputs.digits import FRAME, is_in_mnist_form, normalise
from ranvier.inputs.ink import Gray
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Options, Result, Work, rows_of
from ranvier.tasks.image_task import BLANK, ImageTask, as_preview, result_seconds


class ReconstructDigits(ImageTask[Gray]):
    """The model gives the reconstruction, then the code."""

    name = "reconstruct-digits"
    default_model = "digits-ae"

    def read(self, given: Any) -> Gray:
        gray = self.gray(given)
        # Moving an image that is already in MNIST's form would put its reconstruction out of line with it.
        frame = gray if is_in_mnist_form(gray) else normalise(gray)
        return BLANK if frame is None else frame

    def plan(self, items: list[Gray], options: Options) -> Work:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            runs = zip(items, rows_of(outputs, 0), rows_of(outputs, 1), strict=True)
            return [self._result(frame, rebuilt.reshape(FRAME, FRAME), code, options) for frame, rebuilt, code in runs]

        return Work(self.batches(items), self.outputs[:2], finish, result_seconds(len(items), with_pixels=True))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("anomalous" if result["anomalous"] else "normal", None)]

    def _result(self, frame: Gray, rebuilt: Array, code: Array, options: Options) -> Result:
        difference = (rebuilt - frame / np.float32(255)).ravel()
        error = float(difference @ difference) / difference.size
        threshold = self.manifest.anomaly_threshold
        # Four decimals are finer than any input, and halve the reply.
        result = {"pixels": rebuilt.round(4), "error": error, "anomalous": bool(threshold and error > threshold)}
        return result | {"code": code} | ({"preview": as_preview(frame)} if options.preview else {})
