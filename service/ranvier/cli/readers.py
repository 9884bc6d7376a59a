"""The inputs in files, folders and zips, one at a time. One that cannot be read is given as its error."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ranvier.errors import BadInput, RanvierError
from ranvier.inputs.folders import Named, files_in
from ranvier.tasks.base import Task


def read_inputs(task: Task[Any], paths: list[Path], *, by_line: bool, skipping: Path | None) -> Iterator[Named]:
    def tell_of_skipped(name: str) -> None:
        if not (skipping and Path(name).resolve() == skipping.resolve()):
            print(
                f"ranvier: {name}: skipped, since its name does not end in {', '.join(task.suffixes)}", file=sys.stderr
            )

    for path in paths:
        found = 0
        for entry in files_in(path, task.suffixes, task.settings.max_body_bytes, tell_of_skipped):
            if skipping and Path(entry.name).resolve() == skipping.resolve():
                continue
            found += 1
            try:
                yield from task.inputs_in(entry, by_line=by_line)
            except RanvierError as error:
                yield entry.name, error
        if not found:
            yield str(path), BadInput(f"it holds no file ending in {', '.join(task.suffixes)}")
