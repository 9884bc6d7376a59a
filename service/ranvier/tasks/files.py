"""The inputs in files, folders and zips, a few at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ranvier.errors import BadInput, RanvierError, attempt
from ranvier.inputs.folders import Entry, FileOptions, Named, files_in, opened
from ranvier.inputs.tables.table import TABLE_SUFFIXES, Table, read_blocks
from ranvier.tasks.base import Result, Task
from ranvier.tasks.schemas import Options

type Chunk = list[Named] | Table  # what cannot be read is listed as its error

CHUNK_INPUTS, CHUNK_BYTES = 128, 100_000


def read_chunks(
    task: Task[Any], paths: list[Path], options: FileOptions, tell: Callable[[str], None], output: Path | None = None
) -> Iterator[Chunk]:
    """`tell` hears of what is skipped. A folder may hold the `output` too."""

    def is_output(name: str) -> bool:
        return bool(output and Path(name).resolve() == output.resolve())

    def on_skip(name: str) -> None:
        if not is_output(name):
            tell(f"{name}: skipped, since its name does not end in {', '.join(task.suffixes)}")

    def everything() -> Iterator[Named | Table]:
        for path in paths:
            found = 0
            for entry in files_in(path, task.suffixes, task.settings.max_body_bytes, on_skip):
                if not is_output(entry.name):
                    found += 1
                    yield from _inputs_in(task, entry, options, tell)
            if not found:
                yield str(path), BadInput(f"it holds no file ending in {', '.join(task.suffixes)}")

    return _in_chunks(everything())


def answer_chunk(task: Task[Any], chunk: Chunk, options: Options) -> list[tuple[str, Result]]:
    if isinstance(chunk, Table):
        names, inputs = row_names(chunk), task.inputs_in_table(chunk)
    else:
        names = [name for name, _ in chunk]
        inputs = [given if isinstance(given, RanvierError) else attempt(task.from_python, given) for _, given in chunk]
    return list(zip(names, task.answer_each(inputs, options), strict=True))


def row_names(table: Table) -> list[str]:
    source = table.source
    return [f"{source}:{line}" for line in table.lines]


def _inputs_in(
    task: Task[Any], entry: Entry, options: FileOptions, tell: Callable[[str], None]
) -> Iterator[Named | Table]:
    takes_only_tables = set(task.suffixes) == set(TABLE_SUFFIXES)
    is_table = entry.inner.suffix.lower() in TABLE_SUFFIXES and not options.by_line
    try:
        if not (task.table_cells and (is_table or takes_only_tables or options.text_column)):
            inputs = iter(task.inputs_in(entry, options))
            yield next(inputs, (entry.name, BadInput("it is empty")))
            yield from inputs
            return
        with opened(entry) as file:
            known = task.header_names(options)
            blocks = read_blocks(file, entry.name, options, known, lambda width: task.table_cells // width)
            chosen: Sequence[int] = ()
            for table in blocks:
                table.chosen = chosen = chosen or task.places_in(table, options)
                for note in table.left_out:
                    tell(f"{entry.name}: {note}")
                yield table
    except RanvierError as error:
        yield entry.name, error


def _in_chunks(inputs: Iterable[Named | Table]) -> Iterator[Chunk]:
    chunk: list[Named] = []
    size = 0
    for each in inputs:
        own = len(each[1]) if isinstance(each, tuple) and isinstance(each[1], str | bytes) else 0
        if chunk and (isinstance(each, Table) or len(chunk) == CHUNK_INPUTS or size + own > CHUNK_BYTES):
            yield chunk
            chunk, size = [], 0
        if isinstance(each, Table):
            yield each
        else:
            chunk.append(each)
            size += own
    if chunk:
        yield chunk
