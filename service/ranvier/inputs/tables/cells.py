"""What a cell holds: a number as some country writes it, nothing, or a name."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

from ranvier.errors import BadInput

type Mark = Literal[".", ","]  # before the decimals

MISSING = frozenset(
    ("", "-", "–", "—", "--", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", r"\n")
)
TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
UNREADABLE = math.inf
TELLING_CELLS = 200  # that are looked at to tell a column's decimal mark

_WITH_MARK = r"[-+]?(?=.*\d)(?:[1-9]\d{0,2}(?:G\d\d\d?)*G\d{3}|\d*)(?:M\d*)?(?:(?<=\d)[eE][-+]?\d+)?"
_GROUPING: dict[Mark, str] = {".": "[,'’ ]", ",": "[.'’ ]"}
_FORMS = {
    mark: re.compile(_WITH_MARK.replace("M", f"[{mark}]").replace("G", group)) for mark, group in _GROUPING.items()
}
_CURRENCY = re.compile(r"^([-+(]?) ?[$€£¥₹] ?| ?[$€£¥₹]$")
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")  # a terminal's colours, a fixed-width export's padding
_LONGEST_NUMBER = 100  # characters


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def readings(cell: str) -> dict[Mark, float]:
    """The cell's value under each decimal mark that it fits: 1,200 fits both."""
    if len(cell := cell.strip()) > _LONGEST_NUMBER:
        return {}
    plain = _CURRENCY.sub(r"\1", unicodedata.normalize("NFKC", cell).replace("−", "-").removeprefix("'"))
    scale = 100 if plain.endswith("%") else 1
    if (plain := plain.removesuffix("%").rstrip()).startswith("(") and plain.endswith(")"):  # as accountants write
        plain = f"-{plain[1:-1]}"
    elif plain.endswith("-"):  # as SAP writes
        plain = f"-{plain[:-1]}"
    return {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", plain).replace(",", ".")) / scale
        for mark, form in _FORMS.items()
        if form.fullmatch(plain)
    }


def is_word(cell: str) -> bool:
    """As opposed to a number or nothing."""
    return not (is_missing(cell) or readings(cell))


def as_number(cell: str, mark: Mark | None) -> float:
    """NaN where it is missing. `mark` settles a number that could be read in two ways."""
    values = readings(cell)
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    if values:
        return values[mark] if mark else UNREADABLE
    return math.nan if is_missing(cell) else TRUTHS.get(cell.strip().casefold(), UNREADABLE)


def marks_shown(cells: Iterable[str]) -> set[Mark]:
    """Those of the numbers that can be read in one way only."""
    marked = islice((cell for cell in cells if "," in cell or "." in cell), TELLING_CELLS)
    return {mark for values in map(readings, marked) if len(values) == 1 for mark in values}


def why_no_number(cell: str) -> str:
    if len(values := readings(cell)) > 1:
        return f"is {cell!r}, which may be {values['.']:g} or {values[',']:g}; write it without a thousands separator"
    return f"is {cell[:40]!r}; expected a number"


def name_key(name: str) -> str:
    """Names are one if they differ only in case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", folded) or folded.strip()


def label_key(label: str) -> str:
    """Labels and categories are one if they differ only in what does not show, case, width or a closing full stop."""
    key = " ".join(unicodedata.normalize("NFKC", _UNSEEN.sub("", label)).casefold().split())
    return key.removesuffix(".") if key[-2:-1].isalpha() else key


def repeats(cells: Sequence[str]) -> bool:
    """As classes and categories do."""
    return 2 * len(set(cells)) <= len(cells)


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """An exact match wins over one by key."""
    exact, loose = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        loose[name_key(name)].append(place)
    found = [exact[name] or loose[name_key(name)] for name in wanted]
    for name, places in zip(wanted, found, strict=True):
        if len(places) > 1:
            raise BadInput(f"{len(places)} columns are called '{name}'")
    return [places[0] if places else None for places in found]


def place_of(name: str, names: Sequence[str]) -> int | None:
    return places_of([name], names)[0]
