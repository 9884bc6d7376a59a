"""Reads the numbers on a page, a line at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from msgspec import Meta, Struct

from ranvier.errors import RanvierError, SetupError, TooLarge
from ranvier.inputs.digits import frame
from ranvier.inputs.lines import HEIGHT, PAGE_SIDE, Line, find_lines, stacked
from ranvier.runtime.signature import Array, Tensors
from ranvier.tasks import ctc
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.classify_digits import Digit
from ranvier.tasks.image_task import ImageTask, PreviewOptions, as_preview, result_seconds
from ranvier.tasks.text_task import in_runs

WIDTH_STEP = 16  # a strip is padded to a multiple of this, so that lines of about one length share a run
RUN_COLUMNS = 2048  # more would leave the processor's cache
COLUMN_BYTES = 1024  # of a strip: its pixels, the model's input and output, and its share of the result
DIGIT_COLUMNS = 8  # of a narrow digit
FAINTEST_STROKE = 50  # grey level that counts towards a digit's box
BLUR = 0.4  # pixels by which a stroke spreads on each side, as it is scaled into a strip

Box = Annotated[list[int], Meta(description="x, y, width, height")]


class BoxedDigit(Digit, kw_only=True):
    box: Box
    page: int


class ReadLine(Struct):
    text: str
    confidence: float
    box: Box
    page: Annotated[int, Meta(description="From 1.")]


class Reading(Struct):
    text: Annotated[str, Meta(description="The lines, joined by line breaks. ? is a mark that is no digit or sign.")]
    confidence: Annotated[float, Meta(description="That all of the text is right; 0 where there is none.")]
    lines: list[ReadLine]
    digits: Annotated[list[BoxedDigit], Meta(description="Each digit, and each ? with a digit of null.")]


class Found(NamedTuple):
    line: Line
    page: int
    size: tuple[float, float]  # of the page as it was sent
    scale: float  # its pixels for each of those in which the line was found

    def box(self, x: float, y: float, width: float, height: float) -> list[int]:
        inset = min(BLUR, width / 2, height / 2)
        left, top, right, bottom = self.line.on_page(x + inset, y + inset, width - 2 * inset, height - 2 * inset)
        scale, (most_x, most_y) = self.scale, self.size
        left, top = round(min(max(0, left * scale), most_x)), round(min(max(0, top * scale), most_y))
        return [
            left,
            top,
            round(min(max(left, right * scale), most_x)) - left,
            round(min(max(top, bottom * scale), most_y)) - top,
        ]


class ReadDigits(ImageTask[list[Found]]):
    """The model takes strips of (32, width), and gives each step's probabilities. Its first label is the blank."""

    name = manifest_task = "read-digits"
    default_model = "digits-reader"
    path = "/v1/digits/read"
    summary = "Read the numbers in a picture or a document."
    result = Reading
    columns = ("page", "line", "text", "confidence", "x", "y", "width", "height")

    def load(self) -> None:
        self._labels = self.check_labels()
        if self._labels[0]:
            raise SetupError("the first label in manifest.json must be the blank, an empty string")

    @classmethod
    def cost(cls, given: Any) -> float:
        return 2 * super().cost(given)

    def read(self, given: Any) -> list[Found]:
        found: list[Found] = []
        for number, (gray, size) in enumerate(self.pages(given, PAGE_SIDE, self.settings.max_pages), start=1):
            found += [Found(line, number, size, size[0] / gray.shape[1]) for line in find_lines(gray)]
            self._check_room(_columns(found))
        return found

    def read_each(self, inputs: Sequence[Any]) -> Iterator[list[Found] | RanvierError]:
        """A small file can hold thousands of lines, so they are counted as they are found."""
        columns = 0
        for found in super().read_each(inputs):
            self._check_room(columns := columns + (_columns(found) if isinstance(found, list) else 0))
            yield found

    def plan(self, items: list[list[Found]], options: PreviewOptions) -> Plan:
        def finish(outputs: list[list[Array]]) -> list[Result]:
            spellings = [ctc.spell(run[0]) for run in outputs]
            likelihoods = [ctc.likelihoods(run[0], own) for run, own in zip(outputs, spellings, strict=True)]
            readings = (
                self._line(found, spellings[run][row], outputs[run][0][row], likelihoods[run][row], options)
                for found, (run, row) in zip(everything, batches.places, strict=True)
            )
            return [_joined(list(islice(readings, len(item)))) for item in items]

        def stack(columns: list[Array], width: int) -> Tensors:
            return {self.input.name: stacked([each.T for each in columns], width)}

        everything = [found for item in items for found in item]
        room = 0 if self.model.signature.unmergeable else RUN_COLUMNS
        batches = in_runs([found.line.strip.T for found in everything], WIDTH_STEP, room, stack)
        seconds = result_seconds(_columns(everything) // DIGIT_COLUMNS, options.preview)
        return Plan(batches.tensors, self.outputs[:1], finish, seconds)

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [(str(entry["digit"]).lower(), entry["confidence"] or None) for entry in result["digits"]]

    def comparison_key(self, result: Result) -> list[str]:
        return [result["text"]]

    def table_rows(self, result: Result) -> Iterable[Result]:
        """A picture without writing has a row too."""
        rows = [
            line | {"line": number} | dict(zip(self.columns[-4:], line["box"], strict=True))
            for number, line in enumerate(result["lines"], start=1)
        ]
        return rows or [result]

    def _check_room(self, columns: int) -> None:
        if columns > (most := self.settings.max_buffered_bytes // COLUMN_BYTES):
            raise TooLarge(f"the writing is as long as {most // HEIGHT:,} digits, which is the memory limit; send less")

    def _line(
        self, found: Found, spelling: ctc.Spelling, steps: Array, likelihood: float, options: PreviewOptions
    ) -> tuple[Result, list[Result]]:
        """The line, and its digits."""
        labels, strip = self._labels, found.line.strip
        marks = [(best, step) for best, step in spelling if labels[best] != " "]
        step_width = math.ceil(strip.shape[1] / WIDTH_STEP) * WIDTH_STEP // len(steps)
        edges = _edges(strip, [step * step_width + step_width // 2 for _, step in marks])
        strokes, digits = cv2.threshold(strip, FAINTEST_STROKE, 0, cv2.THRESH_TOZERO)[1], []
        for (best, step), (left, right) in zip(marks, pairwise(edges), strict=False):
            if (is_digit := labels[best].isdigit()) or labels[best] == "?":
                x, y, width, height = cv2.boundingRect(own := strokes[:, left:right])
                digit = {
                    "digit": int(labels[best]) if is_digit else None,
                    "confidence": round(steps.item(step, best) / (1 - steps.item(step, 0)), 6) if is_digit else 0.0,
                    "box": found.box(left + x, y, width, height),
                    "page": found.page,
                }
                digits.append(digit | {"preview": as_preview(frame(own))} if options.preview else digit)
        text, box = "".join([labels[best] for best, _ in spelling]), found.box(*cv2.boundingRect(strokes))
        return {"text": text.strip(), "confidence": round(likelihood, 6), "box": box, "page": found.page}, digits


def _columns(found: list[Found]) -> int:
    return sum([each.line.strip.shape[1] for each in found])


def _edges(strip: Array, centres: list[int]) -> list[int]:
    """Between two characters, the column with the least ink."""
    ink, last = strip.sum(axis=0, dtype=np.int32).tolist(), strip.shape[1] - 1
    centres = [min(centre, last) for centre in centres]
    return [0, *(min(range(left, right + 1), key=ink.__getitem__) for left, right in pairwise(centres)), last + 1]


def _joined(readings: list[tuple[Result, list[Result]]]) -> Result:
    """A line that the network takes for dirt is left out, but its doubt counts."""
    lines = [line for line, _ in readings if line["text"]]
    return {
        "text": "\n".join([line["text"] for line in lines]),
        "confidence": round(math.prod([line["confidence"] for line, _ in readings]), 6) if lines else 0.0,
        "lines": lines,
        "digits": [digit for _, digits in readings for digit in digits],
    }
