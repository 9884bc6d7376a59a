"""A table of labelled texts, or of labelled rows: which column is which."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ranvier.errors import BadInput, RanvierError, SetupError
from ranvier.inputs.folders import files_in, opened
from ranvier.inputs.tables.cells import is_missing, label_key, name_key, readings, repeats, why_no_number
from ranvier.inputs.tables.table import LABEL_NAMES, TABLE_SUFFIXES, TEXT_NAMES, Table, read_blocks
from ranvier.tasks.base import Task
from ranvier_training.datasets import features
from ranvier_training.datasets.features import Feature
from ranvier_training.datasets.labelled import LARGEST_TEXT_FILE, DataOptions, Labelled, in_one_spelling

LIKELY_NAMES = ("category", "species", "sentiment", "intent")  # as often a feature, where there is another candidate
MOST_NUMBERED_CLASSES = 20  # unless each has as many rows


class Rows(NamedTuple):
    examples: list[Labelled]  # each input lists the features' values
    features: list[Feature]
    label: str  # the column's name or number


@contextmanager
def table_at(path: Path, options: DataOptions, known: Sequence[str]) -> Iterator[Table]:
    """The whole of the one table there. An error in using it gets the file's name."""
    found = 0
    for entry in files_in(path, TABLE_SUFFIXES, LARGEST_TEXT_FILE):
        if (found := found + 1) == 1:
            with _naming(entry.name), opened(entry) as file:
                names = [name for name in (*known, options.label, *options.ignore) if name and not name.isdigit()]
                (table,) = read_blocks(file, entry.inner.name, options.files, names)
    if found != 1:
        raise SetupError(f"{path} holds {found} tables; expected one CSV, TSV or .xlsx file")
    with _naming(str(path)):
        _refuse(table, table.faults)
        yield table


def read_texts(path: Path, options: DataOptions, *, is_quiet: bool = True) -> list[Labelled]:
    with table_at(path, options, [*LABEL_NAMES, *LIKELY_NAMES, *TEXT_NAMES, options.files.text_column or ""]) as table:
        ignored = list(map(table.find, options.ignore))
        named = _named_label(table, options.label, LABEL_NAMES + LIKELY_NAMES, ignored)
        text = table.text_place(options.files.text_column, [*ignored, *named])
        (label,) = named or [_guess_label(table, [*ignored, text], is_number=False)]
        cells = table.columns[text]
        _refuse(table, {row: "the text is empty" for row, cell in enumerate(cells) if not cell.strip()})
        examples = _labelled(table, [cell.strip() for cell in cells], _classes(table, label))
        if not is_quiet:
            rest = {place: "it is neither" for place in range(len(table.columns)) if place not in (text, label)}
            _tell(table, label, examples, [f"text: {table.title(text)}"], rest)
    return examples


def read_rows(path: Path, options: DataOptions, earlier: features.Earlier, *, is_number: bool = False) -> Rows:
    """Prints what it makes of each column."""
    with table_at(path, options, [*LABEL_NAMES, *LIKELY_NAMES, *earlier.names]) as table:
        ignored = list(map(table.find, options.ignore))
        recorded = earlier.label if earlier.label and name_key(earlier.label) in map(name_key, table.header) else None
        named = _named_label(table, options.label or recorded, LABEL_NAMES, ignored)
        (label,) = named or [_guess_label(table, ignored, is_number=is_number)]
        labels = _numbers(table, label) if is_number else _classes(table, label)
        chosen, left_out = features.choose(table, label, ignored, earlier)
        faults: dict[int, str] = {}
        columns = [feature.column().values_in(table, place, faults).tolist() for place, feature in chosen.items()]
        _refuse(table, faults)
        examples = _labelled(table, list(map(list, zip(*columns, strict=True))), labels)
        kinds = [f"feature: {table.title(place)}, {feature.kind()}" for place, feature in chosen.items()]
        _tell(table, label, [] if is_number else examples, kinds, left_out)
    return Rows(examples, list(chosen.values()), (table.header and table.header[label]) or str(label + 1))


def read_for(task: Task[Any], path: Path, options: DataOptions, *, is_number: bool) -> list[Labelled]:
    """To score a model of rows, which knows its own columns."""
    with table_at(path, options, [*LABEL_NAMES, *task.header_names(options.files)]) as table:
        recorded = task.manifest.options.get("label", "")
        is_there = name_key(recorded) in map(name_key, table.header) or (recorded.isdigit() and not table.header)
        named = _named_label(table, options.label or (recorded if is_there else None), LABEL_NAMES, [])
        table.chosen = task.places_in(table, options.files) if table.header and task.manifest.columns else ()
        (label,) = named or [_guess_label(table, table.chosen, is_number=is_number)]
        if not table.chosen:
            table.chosen = _places_without(task, table, options, [label, *map(table.find, options.ignore)])
        rows = task.inputs_in_table(table)
        _refuse(table, {row: str(each) for row, each in enumerate(rows) if isinstance(each, RanvierError)})
        return _labelled(table, list(map(list, rows)), _numbers(table, label) if is_number else _classes(table, label))


def _places_without(task: Task[Any], table: Table, options: DataOptions, besides: list[int]) -> list[int]:
    if places := task.manifest.options.get("places"):  # of a model that learned from a file with no header
        return list(places)
    rest = [place for place in range(len(table.columns)) if place not in besides]
    header = [table.header[place] for place in rest] if table.header else []
    narrower = Table(table.source, header, table.lines, [table.columns[place] for place in rest])
    return [rest[place] for place in task.places_in(narrower, options.files)]


def _named_label(table: Table, name: str | None, usual: Sequence[str], ignored: Sequence[int]) -> list[int]:
    """Its place, where the user or the header names one."""
    if name:
        return [table.find(name)]
    places = [place for place, each in enumerate(table.header) if name_key(each) in usual and place not in ignored]
    if len(places) > 1:
        places = [place for place in places if name_key(table.header[place]) in LABEL_NAMES[:3]] or places
    if len(places) > 1:
        raise _ask_for_label(table, places)
    is_a_coordinate = {"x", "y"} <= set(map(name_key, table.header))
    return [place for place in places if not (is_a_coordinate and name_key(table.header[place]) == "y")]


def _guess_label(table: Table, besides: Sequence[int], *, is_number: bool) -> int:
    """Only where one column alone could be it."""
    places = [p for p in range(len(table.columns)) if p not in besides and not features.is_id(table, p)]
    if is_number:
        candidates = [place for place in places if not table.has_words(place)]
    else:
        candidates = [place for place in places if _could_be_classes(table, place)]
        candidates = candidates or (places if len(places) == 1 else [])
        *others, last = candidates or [0]
        # Words in the last column outweigh small numbers before it, such as counts, but not a flag or a first column.
        are_counts = all(not table.has_words(p) and p != places[0] and len(set(table.columns[p])) > 2 for p in others)
        if candidates and last == places[-1] and table.has_words(last) and are_counts:
            return last
    if len(candidates) != 1:
        raise _ask_for_label(table, candidates, is_number=is_number)
    return candidates[0]


def _ask_for_label(table: Table, places: Sequence[int], *, is_number: bool = False) -> BadInput:
    if not places:
        hint = "" if is_number else "; the recipe rows-regressor estimates a number"
        empty = [table.title(place) for place, cells in enumerate(table.columns) if not any(map(str.strip, cells))]
        hint = f"; {empty[0]} is empty" if empty else hint
        return BadInput(f"cannot tell which column holds the labels; name it with --label ({table.listing()}){hint}")
    choices = " or ".join(map(table.title, places[:8])) + " or another" * (len(places) > 8)
    return BadInput(f"cannot tell which column holds the labels, {choices}; name it with --label")


def _could_be_classes(table: Table, place: int) -> bool:
    cells = [label_key(cell) for cell in table.columns[place] if cell.strip()]
    is_filled = 2 * len(cells) > len(table.lines)
    return is_filled and len(set(cells)) > 1 and repeats(cells) and not _is_continuous(table, place)


def _is_continuous(table: Table, place: int) -> bool:
    if table.has_words(place):
        return False
    numbers = table.numbers(place)
    values = np.unique(numbers[np.isfinite(numbers)])
    has_fractions = len(values) > 2 and bool((values % 1).any())
    return has_fractions or len(values) > max(MOST_NUMBERED_CLASSES, min(100, len(numbers) / MOST_NUMBERED_CLASSES))


def _classes(table: Table, place: int) -> list[str]:
    cells = [cell.strip() for cell in table.columns[place]]
    if _is_continuous(table, place):
        raise BadInput(
            f"{table.title(place)} holds {len(set(cells))} different numbers rather than classes; use the recipe "
            "rows-regressor to estimate it, or name another column with --label"
        )
    are_numbers = not table.has_words(place)
    absent = (row for row, cell in enumerate(cells) if not cell or (are_numbers and is_missing(cell)))
    _refuse(table, dict.fromkeys(absent, "the label is empty"))
    if len(cells) > MOST_NUMBERED_CLASSES and not repeats(cells):
        raise BadInput(f"{table.title(place)} has too many values to be the labels; name those with --label")
    return [cell.removesuffix(".0").removesuffix(",0") if are_numbers and readings(cell) else cell for cell in cells]


def _numbers(table: Table, place: int) -> list[str]:
    values, cells = table.numbers(place), table.columns[place]
    odd = np.flatnonzero(~np.isfinite(values)).tolist()
    _refuse(table, {row: f"the label, {table.title(place)}, {why_no_number(cells[row])}" for row in odd[:1]})
    return list(map(repr, values.tolist()))


def _labelled(table: Table, inputs: Sequence[Any], labels: Sequence[str]) -> list[Labelled]:
    places = (f"{table.source}:{line}" for line in table.lines)
    return in_one_spelling(list(map(Labelled, inputs, labels, places, strict=True)))


def _refuse(table: Table, faults: dict[int, str]) -> None:
    if faults:
        raise BadInput(f"line {table.lines[min(faults)]}: {faults[min(faults)]}")


def _tell(table: Table, label: int, examples: list[Labelled], used: list[str], left_out: dict[int, str]) -> None:
    counts = Counter(example.label for example in examples).most_common()
    classes = ", ".join(f"{name} ({count:,})" for name, count in counts[:30]) + ", ..." * (len(counts) > 30)
    lines = [
        f"{table.source}: {len(table.lines):,} rows",
        f"label: {table.title(label)}, {classes or 'a number'}",
        *used,
    ]
    lines += [f"left out: {table.title(place)}, since {reason}" for place, reason in left_out.items()]
    print(*lines, *table.left_out, sep="\n  ", file=sys.stderr)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except RanvierError as error:
        raise SetupError(f"{name}{',' if str(error).startswith('line ') else ':'} {error}") from None
