"""Draws digits."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from ranvier.inputs.digits import FRAME
from ranvier.inputs.folders import Entry, FileOptions, Named, lines_in
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, Task, rows_of
from ranvier.tasks.image_task import result_seconds
from ranvier.tasks.schemas import InputField, Options

DIGITS = 10
_TYPED = {str(digit): digit for digit in range(DIGITS)}


class SeedOptions(Options, frozen=True, kw_only=True):
    seed: Annotated[Annotated[int, Meta(ge=0)] | None, Meta(description="The same seed draws the same digits.")] = None


class Drawing(Struct):
    pixels: list[list[float]]


class GenerateDigits(Task[int]):
    """The model takes the digit, one-hot, followed by Gaussian noise."""

    name = manifest_task = "generate-digits"
    default_model = "digits-gan"
    path = "/v1/digits/generate"
    summary = "Draw digits."
    fields = (InputField("digits", Annotated[int, Meta(ge=0, le=9)], "a digit must be a whole number from 0 to 9"),)
    options = SeedOptions
    result = Drawing
    example_request = {"digits": [2, 7, 1, 8], "seed": 1}
    can_draw = True
    columns = ("pixels",)

    def inputs_in(self, file: Entry, options: FileOptions) -> Iterable[Named]:
        return ((place, _TYPED.get(str(line).strip(), line)) for place, line in lines_in(file, options.encoding))

    def example(self) -> int:
        return 0

    @classmethod
    def cost(cls, given: Any) -> float:
        return 2e-6

    def read(self, given: int) -> int:
        return given

    def can_share_plan(self, options: SeedOptions) -> bool:
        return options.seed is None  # a seed's noise goes by an input's place in its own request

    def plan(self, items: list[int], options: SeedOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [{"pixels": pixels.reshape(FRAME, FRAME).round(3)} for pixels in rows_of(outputs)]

        noise = np.random.default_rng(options.seed).standard_normal((len(items), self.input.stated_shape[-1] - DIGITS))
        orders = np.hstack([np.eye(DIGITS)[items], noise])
        return Plan(self.runs_of(orders), self.outputs[:1], finish, result_seconds(len(items), with_pixels=True))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("drawn", None)]
