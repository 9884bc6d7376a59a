"""The output formats of `ranvier predict`. Any process may render a chunk; one writes them all."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from io import StringIO
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ranvier.cli import spreadsheets
from ranvier.encoding.json_documents import encode
from ranvier.errors import BadInput, printable
from ranvier.inputs.tables.cells import name_key
from ranvier.inputs.tables.table import Table
from ranvier.inputs.words import split_sentences
from ranvier.tasks.base import Cells, Result, Task, is_answer
from ranvier.tasks.files import Chunk, answer_chunk, row_names
from ranvier.tasks.schemas import Options


class Rendered(NamedTuple):
    content: Any
    inputs: int
    errors: list[str]
    share_read: float | None = None  # of the file


class Format:
    """JSON Lines, and what the other formats share. `table` is the first among the inputs."""

    encoding = "utf-8"

    def __init__(self, task: Task[Any], table: Table | None) -> None:
        pass

    def render(self, task: Task[Any], chunk: Chunk, options: Options) -> Rendered:
        answers = answer_chunk(task, chunk, options)
        results = orjson.loads(encode([result for _, result in answers]))  # so that they hold no arrays
        content = "".join([self.entry(name, result) for (name, _), result in zip(answers, results, strict=True)])
        return Rendered(content, len(answers), _errors(answers))

    def entry(self, name: str, result: Result) -> str:
        return json.dumps({"input": name} | result, separators=(",", ":")) + "\n"

    @contextmanager
    def writing(self, output: Path | None) -> Iterator[Callable[[Any], object]]:
        with output.open("w", encoding=self.encoding, newline="") if output else nullcontext(sys.stdout) as file:
            yield lambda content: file.write(printable(content))


class Conllu(Format):
    """A part of speech goes in the UPOS column, and an entity tag in MISC."""

    def __init__(self, task: Task[Any], table: Table | None) -> None:
        if task.name != "tag":
            raise BadInput("only a tagger's results can be written as CoNLL-U")

    def entry(self, name: str, result: Result) -> str:
        tokens = result.get("tokens", [])
        text = "".join(
            " " * (b["start"] - a["end"]) + b["text"] for a, b in zip([{"end": 0}, *tokens], tokens, strict=False)
        )
        lines = [f"# newdoc id = {' '.join(name.split())}"] if tokens else []
        remaining = iter(zip_longest(tokens, tokens[1:]))
        for spans in split_sentences(text, [(token["start"], token["end"]) for token in tokens]):
            lines.append(f"# text = {' '.join(text[spans[0][0] : spans[-1][1]].split())}")
            for number, (token, following) in zip(range(1, len(spans) + 1), remaining, strict=False):
                notes = [f"NER={token['tag']}"] if "entities" in result else []
                notes += ["SpaceAfter=No"] if following and following["start"] == token["end"] else []
                part_of_speech = "_" if "entities" in result else token["tag"]
                lines.append(
                    "\t".join([str(number), token["text"], "_", part_of_speech, *"_____", "|".join(notes) or "_"])
                )
            lines.append("")
        return "".join(f"{line}\n" for line in lines)


class Csv(Format):
    """A table's rows keep their cells and gain the results. Other inputs have a row each, or one for each part."""

    separator = ","

    def __init__(self, task: Task[Any], table: Table | None) -> None:
        self._source, self._kept = (table.source, _names(table)) if table else ("", [])
        added, taken = (
            ["input", *(task.table_columns if table else task.columns), "error"],
            set(map(name_key, self._kept)),
        )
        self._added = len(added)
        self.encoding = "utf-8-sig" if table else "utf-8"  # a table goes back to Excel, which needs the mark
        self.header = [*self._kept, *(_unused(name, taken) for name in added)]

    def render(self, task: Task[Any], chunk: Chunk, options: Options) -> Rendered:
        if isinstance(chunk, Table) and self._kept and (kept := self._kept_columns(chunk)):
            (cells, faults), names = task.answer_table(chunk, options), row_names(chunk)
            if faults:
                cells = [[None if row in faults else cell for row, cell in enumerate(column)] for column in cells]
            errors = [faults.get(row, "") for row in range(len(names))] if faults else [""] * len(names)
            told = [f"{names[row]}: {faults[row]}" for row in sorted(faults)]
            return Rendered(self.content([*kept, names, *cells, errors]), len(names), told)
        if isinstance(chunk, Table):
            other = f"the columns of {self._source}" if self._kept else "other kinds of input"
            chunk = [(row_names(chunk)[0], BadInput(f"its columns do not fit under {other}; score it on its own"))]
        answers = answer_chunk(task, chunk, options)
        rows = [[*[""] * len(self._kept), name, *row] for name, result in answers for row in self._rows(task, result)]
        return Rendered(self.content(list(zip(*rows, strict=True))), len(answers), _errors(answers))

    def content(self, columns: Cells) -> Any:
        texts = list(map(spreadsheets.as_texts, columns))
        joined = "".join(map("".join, texts))
        if not any(mark in joined for mark in (self.separator, '"', "\r", "\n")):  # so nothing needs quoting
            return "\r\n".join(map(self.separator.join, zip(*texts, strict=True))) + "\r\n"
        csv.writer(file := StringIO(), delimiter=self.separator).writerows(zip(*texts, strict=True))
        return file.getvalue()

    @contextmanager
    def writing(self, output: Path | None) -> Iterator[Callable[[Any], object]]:
        with super().writing(output) as write:
            write(self.content([[name] for name in self.header]))
            yield write

    def _kept_columns(self, table: Table) -> list[Sequence[str]]:
        """In the first table's order; none where it has one that that lacks."""
        if (names := _names(table)) == self._kept:
            return table.columns
        by_key, keys = dict(zip(map(name_key, names), table.columns, strict=True)), list(map(name_key, self._kept))
        if len(by_key) < len(names) or by_key.keys() - set(keys):
            return []
        return [by_key.get(key) or [""] * len(table.lines) for key in keys]

    def _rows(self, task: Task[Any], result: Result) -> list[Sequence[object]]:
        if not is_answer(result):
            return [[*[None] * (self._added - 2), result["error"]]]
        if self._kept:
            return [[*task.cells_of(result), None]]
        return [[*map(row.get, task.columns), None] for row in task.table_rows(result)]


class Tsv(Csv):
    separator = "\t"


class Workbook(Csv):
    def content(self, columns: Cells) -> Any:
        return list(zip(*map(spreadsheets.as_values, columns), strict=True))

    @contextmanager
    def writing(self, output: Path | None) -> Iterator[Callable[[Any], object]]:
        if output is None:
            raise BadInput("a workbook needs a file; name it with --output")
        with spreadsheets.workbook(output) as write:
            write([self.header])
            yield write


FORMATS: dict[str, type[Format]] = {"jsonl": Format, "csv": Csv, "tsv": Tsv, "xlsx": Workbook, "conllu": Conllu}


def format_for(output: Path | None, named: str | None) -> str:
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    if (name := named or {"": "jsonl", "ndjson": "jsonl"}.get(suffix, suffix)) not in FORMATS:
        raise BadInput(f"cannot write .{suffix}; end the output's name in .{', .'.join(FORMATS)}, or give --format")
    return name


def _errors(answers: list[tuple[str, Result]]) -> list[str]:
    return [f"{name}: {result['error']}" for name, result in answers if not is_answer(result)]


def _names(table: Table) -> list[str]:
    return table.header or [f"column_{place + 1}" for place in range(len(table.columns))]


def _unused(name: str, taken: set[str]) -> str:
    return _unused(f"predicted_{name}", taken) if name_key(name) in taken else name
