"""Reads a line of separate digits, such as a postal code."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct

from ranvier.errors import RanvierError, TooLarge
from ranvier.inputs.digit_line import Mark, find_marks
from ranvier.inputs.images import ImageFile
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.classify_digits import Digit, DigitScorer
from ranvier.tasks.image_task import PreviewOptions, as_preview, result_seconds

MARK_BYTES = 8192  # its frame, its row of the input and its result
UNREADABLE = "?"  # keeps its place in the text, so that a number is never silently shortened


class BoxedDigit(Digit, kw_only=True):
    box: Annotated[list[int], Meta(description="x, y, width, height")]


class DigitLine(Struct):
    text: Annotated[str, Meta(description="With ? for a mark that is no digit.")]
    digits: list[BoxedDigit]


class ReadDigits(DigitScorer[list[Mark]]):
    name = "read-digits"
    path = "/v1/digits/read"
    summary = "Read a line of separate digits."
    result = DigitLine
    columns = ("text",)

    @classmethod
    def cost(cls, given: Any) -> float:
        return 2 * super().cost(given)

    def read(self, given: Any) -> list[Mark]:
        gray = self.gray(given)
        return find_marks(gray, given.upright_size if isinstance(given, ImageFile) else gray.shape[::-1])

    def read_each(self, inputs: Sequence[Any]) -> Iterator[list[Mark] | RanvierError]:
        """A small file can hold thousands of marks, so they are counted as they are found."""
        most, found = self.settings.max_buffered_bytes // MARK_BYTES, 0
        for marks in super().read_each(inputs):
            if isinstance(marks, list) and (found := found + len(marks)) > most:
                raise TooLarge(f"the images hold over {most:,} digits, which is the memory limit; send fewer")
            yield marks

    def plan(self, items: list[list[Mark]], options: PreviewOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            answers = iter(self.judge(outputs))
            return [self._line(marks, islice(answers, len(marks)), options) for marks in items]

        frames = [mark.frame for marks in items for mark in marks]
        return Plan(self.batches(frames), self.outputs, finish, result_seconds(len(frames), options.preview))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [(str(entry["digit"]).lower(), entry["confidence"] or None) for entry in result["digits"]]

    def _line(self, marks: list[Mark], answers: Iterable[Result], options: PreviewOptions) -> Result:
        digits = []
        for mark, answer in zip(marks, answers, strict=True):
            del answer["probabilities"]
            digits.append(answer | {"box": mark.box} | ({"preview": as_preview(mark.frame)} if options.preview else {}))
        characters = (entry.get("label", entry["digit"]) for entry in digits)
        return {"text": "".join(UNREADABLE if each is None else str(each) for each in characters), "digits": digits}
