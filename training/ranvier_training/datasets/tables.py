"""A CSV of labelled texts, or of labelled rows of numbers."""

from pathlib import Path

from ranvier.errors import SetupError
from ranvier.inputs.tables import Row, as_number, numbers_in, read_table
from ranvier_training.datasets.labelled import Labelled, in_one_spelling, read_text

_LABEL_NAMES = ("label", "labels", "class", "target", "category", "species", "sentiment", "intent")
_TEXT_NAMES = ("text", "sentence", "review", "message", "content", "body", "comment")
_NUMBERING_NAMES = ("", "id", "index", "#", "no", "unnamed: 0")


def read_texts(path: Path) -> list[Labelled]:
    rows = _read(path)
    header = [cell.casefold() for cell in rows[0].cells]
    lengths = [sum(len(row.cells[column]) for row in rows) for column in range(len(header))]
    named_label, named_text = _named(header, _LABEL_NAMES), _named(header, _TEXT_NAMES)
    text = lengths.index(max(lengths)) if named_text is None else named_text
    others = [column for column, name in enumerate(header) if column != text and name not in _NUMBERING_NAMES]
    if named_label is None and len(others) != 1:
        raise SetupError(f"{path}: cannot tell which column holds the labels; give it the header 'label'")
    label = others[0] if named_label is None else named_label
    is_a_label_too = any(row.cells[label].casefold() == header[label] for row in rows[1:])
    rows = _without_header(rows, has_header=named_label is not None or not is_a_label_too)
    return in_one_spelling(
        [Labelled(_cell(path, row, text, "text"), _label(path, row, label), _place(path, row)) for row in rows]
    )


def read_rows(path: Path, wanted: list[str] | None = None) -> tuple[list[Labelled], list[str]]:
    """The examples, and the names of their columns. `wanted` picks columns by name, for a model that has them."""
    rows = _read(path)
    names = rows[0].cells if all(as_number(cell) is None for cell in rows[0].cells) else []
    header = [name.casefold() for name in names]
    rows = _without_header(rows, has_header=bool(names))
    width = len(rows[0].cells)
    columns = [column for column in range(width) if not header or header[column] not in _NUMBERING_NAMES]
    label = _named(header, _LABEL_NAMES)
    if label is None:
        wordy = [c for c in columns if sum(as_number(row.cells[c]) is None for row in rows) > len(rows) / 2]
        if len(wordy) > 1:
            raise SetupError(f"{path}: columns {wordy[0] + 1} and {wordy[1] + 1} both hold words; only the labels may")
        label = (wordy or columns)[-1]
    columns = [column for column in columns if column != label]
    if wanted and header:
        if missing := [name for name in wanted if name.casefold() not in header]:
            raise SetupError(f"{path} has no column '{missing[0]}'; the model takes {', '.join(wanted)}")
        columns = [header.index(name.casefold()) for name in wanted]
    examples = [
        Labelled(numbers_in(row, columns, str(path)), _label(path, row, label), _place(path, row)) for row in rows
    ]
    if len(examples) > 20 and len({example.label for example in examples}) > len(examples) / 2:
        raise SetupError(
            f"{path}: column {label + 1} has too many values to be the labels; give those the header 'label'"
        )
    return in_one_spelling(examples), [names[column] for column in columns] if names else []


def _read(path: Path) -> list[Row]:
    rows = read_table(read_text(path), str(path))
    if len(rows) < 2 or len(rows[0].cells) < 2:
        raise SetupError(f"{path} needs at least two rows and two columns, one of them the labels")
    return rows


def _named(header: list[str], names: tuple[str, ...]) -> int | None:
    return next((header.index(name) for name in names if name in header), None)


def _without_header(rows: list[Row], *, has_header: bool) -> list[Row]:
    """Exports that were joined together repeat it."""
    return [row for row in rows if row.cells != rows[0].cells] if has_header else rows


def _cell(path: Path, row: Row, column: int, kind: str) -> str:
    if not row.cells[column]:
        raise SetupError(f"{path}, line {row.line}: the {kind} is empty")
    return row.cells[column]


def _label(path: Path, row: Row, column: int) -> str:
    label = _cell(path, row, column, "label")
    number = as_number(label)
    return str(int(number)) if number is not None and label.endswith((".0", ",0")) else label


def _place(path: Path, row: Row) -> str:
    return f"{path.name}:{row.line}"
