"""The output formats of `ranvier predict`."""

import csv
import json
import re
from collections.abc import Iterable
from io import StringIO
from itertools import zip_longest
from typing import Any

from ranvier.errors import BadInput
from ranvier.inputs.words import split_sentences
from ranvier.tasks.base import Result, Task, is_answer

_FORMULA = re.compile(r"[=+@\t\r]|-(?![0-9][0-9.,]*\Z)")  # a negative number is none


class JsonLines:
    def __init__(self, task: Task[Any]) -> None:
        self.task = task

    def header(self) -> str:
        return ""

    def entry(self, name: str, result: Result) -> str:
        return json.dumps({"input": name} | result, separators=(",", ":")) + "\n"


class Csv(JsonLines):
    """A row for each input, or for each token or similar word."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("input", *self.task.columns, "error")

    def header(self) -> str:
        return _csv([self.columns])

    def entry(self, name: str, result: Result) -> str:
        rows = self.task.table_rows(result) if is_answer(result) else [result]
        return _csv([({"input": name} | row).get(column) for column in self.columns] for row in rows)


class Conllu(JsonLines):
    """A part of speech goes in the UPOS column, and an entity tag in MISC."""

    def __init__(self, task: Task[Any]) -> None:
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


def _csv(rows: Iterable[Iterable[object]]) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe in front."""
    file = StringIO()
    csv.writer(file).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return file.getvalue().encode(errors="replace").decode()


WRITERS = {"jsonl": JsonLines, "csv": Csv, "conllu": Conllu}
