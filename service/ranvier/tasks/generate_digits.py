"""Draws digits."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ranvier.errors import BadInput
from ranvier.inputs.digits import FRAME
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Options, Result, Task, Work, rows_of
from ranvier.tasks.image_task import result_seconds

DIGITS = 10


class GenerateDigits(Task[int]):
    """The model takes the digit, one-hot, followed by Gaussian noise."""

    name = "generate-digits"
    default_model = "digits-gan"

    def example(self) -> int:
        return 0

    def cost(self, given: Any) -> float:
        return 2e-6

    def read(self, given: Any) -> int:
        if isinstance(given, bool) or not isinstance(given, int | np.integer) or not 0 <= given < DIGITS:
            raise BadInput("a digit must be a whole number from 0 to 9")
        return int(given)

    def plan(self, items: list[int], options: Options) -> Work:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [{"pixels": pixels.reshape(FRAME, FRAME).round(3)} for pixels in rows_of(outputs)]

        noise = np.random.default_rng(options.seed).standard_normal((len(items), self.input.stated_shape[-1] - DIGITS))
        orders = np.hstack([np.eye(DIGITS)[items], noise])
        return Work(self.runs_of(orders), self.outputs[:1], finish, result_seconds(len(items), with_pixels=True))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("drawn", None)]
