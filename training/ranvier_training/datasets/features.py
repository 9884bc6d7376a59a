"""Which of a table's columns a model should learn from, and of what kind each is."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranvier.errors import BadInput
from ranvier.inputs.tables.cells import TRUTHS, is_missing, label_key, name_key, places_of, repeats
from ranvier.inputs.tables.table import Table
from ranvier.manifest import Manifest
from ranvier.runtime.signature import DTYPES
from ranvier.tasks.rows.column import Column

MOST_CATEGORIES = 100  # of one column; the rarer ones count as unknown
FEWEST_TELLING_ROWS = 10  # in fewer, any column may happen to count upwards or never repeat
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid))$|[a-z](Id|ID)$|(?i:^id[\W_])")
_NUMBERING_NAME = re.compile(r"(^|[\W_])(index|idx|key|no|nr|num|number|code|row)\.?$|^#?$|^unnamed", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?")


class Feature(NamedTuple):
    name: str
    categories: Sequence[str] = ()  # none, for a number
    has_gaps: bool = False
    is_truth: bool = False  # a number that is written as true or false

    def column(self) -> Column:
        """As serving will read it."""
        dtype = DTYPES["BYTES" if self.categories else "FP32"]
        return Column(self.name, dtype, takes_missing=True, categories=self.categories)

    def kind(self) -> str:
        kind = "true or false" if self.is_truth else "a number"
        kind = f"one of {len(self.categories)} categories" if self.categories else kind
        return kind + ", sometimes missing" * self.has_gaps


class Earlier(NamedTuple):
    """What the version before took, which its callers go on sending."""

    names: Sequence[str] = ()
    label: str = ""
    fixed: Sequence[Feature] = ()  # where training starts from its weights

    @classmethod
    def of(cls, predecessor: Manifest, start: Manifest) -> Earlier:
        fixed = [Feature(*each) for each in start.options.get("features") or zip(start.columns)]
        return cls(start.columns or predecessor.columns, predecessor.options.get("label", ""), fixed)


def choose(
    table: Table, label: int, ignored: Sequence[int], earlier: Earlier
) -> tuple[dict[int, Feature], dict[int, str]]:
    """The features by their place, in the model's order, and the reason for leaving out each other column."""
    kept = places_of(earlier.names, table.header) if table.header else []
    chosen, left_out = {}, {}
    for place in (each for each in range(len(table.columns)) if each != label):
        if place in ignored:
            left_out[place] = "--ignore names it"
        elif earlier.fixed and table.header and place not in kept:
            left_out[place] = "the model that training starts from does not take it"
        elif (reason := _why_no_feature(table, place)) and not (place in kept and earlier.fixed):
            left_out[place] = reason
        else:
            chosen[place] = _feature(table, place)
    if not chosen:
        raise BadInput("no column is left to learn from")
    return _as_before(chosen, kept, earlier), left_out


def _as_before(chosen: dict[int, Feature], kept: list[int | None], earlier: Earlier) -> dict[int, Feature]:
    """Callers send lists, so a version that takes as many columns must take the same ones in the same order."""
    names = dict(zip(kept, earlier.names, strict=False))
    lost = [name for place, name in zip(kept, earlier.names, strict=False) if place not in chosen]
    if lost and (earlier.fixed or len(chosen) == len(kept)):
        raise BadInput(
            f"the model's last version takes the column '{lost[0]}', and this one would not; rename the column, or "
            "train another model with --name"
        )
    ordered = [place for place in kept if place in chosen] + [place for place in chosen if place not in kept]
    if len(earlier.fixed) == len(ordered):
        return dict(zip(ordered, earlier.fixed, strict=True))
    return {place: chosen[place]._replace(name=names.get(place, chosen[place].name)) for place in ordered}


def is_id(table: Table, place: int) -> bool:
    name, cells = table.header[place] if table.header else "?", table.columns[place]
    if table.has_words(place):
        return bool(_ID_NAME.search(name)) and not repeats(cells)
    numbers = table.numbers(place)
    if (numbers[np.isfinite(numbers)] % 1).any():
        return False
    is_unique = len(set(cells)) > 0.95 * len(cells)
    if _ID_NAME.search(name) or _NUMBERING_NAME.search(name):
        return is_unique or (bool(_ID_NAME.search(name)) and not repeats(cells))
    return is_unique and len(cells) >= FEWEST_TELLING_ROWS and bool(np.mean(np.diff(np.sort(numbers)) == 1) > 0.9)


def _why_no_feature(table: Table, place: int) -> str | None:
    present = [cell.strip() for cell in table.columns[place] if not is_missing(cell)]
    if is_id(table, place):
        return "it is an id"
    if not present:
        return "it is empty"
    if not table.has_words(place) or _is_of_truths(present):
        return None
    if len(set(table.columns[place])) == 1:
        return "it never varies"
    if all(map(_DATE.fullmatch, present[:100])):
        return "it holds dates"
    if len(table.lines) >= FEWEST_TELLING_ROWS and not repeats(present):
        return "its texts seldom repeat, as with names or notes"
    is_prose = sum(len(cell.split()) for cell in present) > 5 * len(present)
    return "it holds notes" if is_prose else None


def _feature(table: Table, place: int) -> Feature:
    name = table.header[place] if table.header and table.header[place] else str(place + 1)
    if table.header and sum(each == name for each in table.header) > 1:
        raise BadInput(f"several columns are called '{name}'")
    cells = [cell.strip() for cell in table.columns[place]]
    present = [cell for cell in cells if not is_missing(cell)]
    if _is_of_truths(present) or not table.has_words(place):
        return Feature(name, (), len(present) < len(cells), _is_of_truths(present))
    spellings: dict[str, str] = {}
    for cell, _ in Counter(present).most_common():
        spellings.setdefault(label_key(cell), cell)
    counts = Counter(spellings[label_key(cell)] for cell in present)
    categories = sorted(cell for cell, _ in counts.most_common(MOST_CATEGORIES))
    return Feature(name, [""] * (len(present) < len(cells)) + categories, len(present) < len(cells))


def _is_of_truths(cells: Sequence[str]) -> bool:
    return {name_key(cell) for cell in set(cells)} <= TRUTHS.keys()
