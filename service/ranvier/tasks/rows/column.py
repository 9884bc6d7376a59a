"""One column that a model takes, and the values that it allows."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from ranvier.errors import BadInput, RanvierError, attempt
from ranvier.inputs.tables.cells import UNREADABLE, is_missing, label_key, why_no_number
from ranvier.inputs.tables.table import Table
from ranvier.runtime.signature import Array, kind_of

LARGEST_NUMBER = 1e30  # leaves the model room to scale it within float32
LARGEST_INTEGER = 2**53  # that a float64 holds exactly
MOST_LISTED = 12  # categories, in an error
_MISSING_CATEGORIES = ("", "nan", "None")  # as exporters write one that was learned from missing values


class Column:
    """`categories` are those that the model knows. Where they are `closed`, it fails on any other."""

    def __init__(
        self,
        name: str,
        dtype: np.dtype[Any],
        *,
        takes_missing: bool = False,
        categories: Sequence[str | int] = (),
        is_closed: bool = False,
    ) -> None:
        self.name, self.kind, self.categories, self.is_closed = name, kind_of(dtype), categories, is_closed
        self.takes_missing = takes_missing and self.kind == "f"
        self.least, self.most = _range(dtype)
        self._spellings: dict[Any, Any] = {label_key(str(each)): each for each in categories}
        self._spellings |= {each: each for each in categories}

    @property
    def schema(self) -> Any:
        """The values that need no converting."""
        if self.categories:
            return Literal[tuple(self.categories)]
        if self.kind in "Ob":
            return str if self.kind == "O" else bool
        kind = float if self.kind == "f" else int
        number: Any = Annotated[kind, Meta(ge=self.least, le=self.most)]
        return number | None if self.takes_missing else number

    def value_of(self, given: Any) -> Any:
        """As the model takes it. NaN and None are both missing."""
        given = given.item() if isinstance(given, np.generic) else given
        given = None if isinstance(given, float) and math.isnan(given) else given
        value = self._as_text(given) if self.kind == "O" else self._as_number(given)
        if self.is_closed and value not in self.categories:
            known = ", ".join(map(repr, self.categories[:MOST_LISTED])) + ", ..." * (len(self.categories) > MOST_LISTED)
            raise self._fault(f"is {_shown(given)}; expected one of {known}")
        return value

    def values_in(self, table: Table, place: int, faults: dict[int, str]) -> Array:
        """Adds to `faults` the rows that it cannot take."""
        cells = table.columns[place]
        if self.kind == "O":
            by_cell = {cell: attempt(self._from_cell, cell) for cell in set(cells)}
            values = np.array([by_cell[cell] for cell in cells], object)
            has_faults = any(isinstance(each, RanvierError) for each in by_cell.values())
            odd = dict(enumerate(values)) if has_faults else {}
        else:
            values = table.numbers(place)
            fits = (values >= self.least) & (values <= self.most) & ((values == values.round()) | (self.kind == "f"))
            fits |= np.isnan(values) & self.takes_missing
            fits &= np.isin(values, self.categories) if self.is_closed else True
            odd = {row: attempt(self._from_number, values[row], cells[row]) for row in np.flatnonzero(~fits).tolist()}
        for row, outcome in odd.items():
            if isinstance(outcome, RanvierError):
                faults.setdefault(row, str(outcome))
        return values

    def _from_cell(self, cell: str) -> Any:
        """NA may be North America, so only what is no known category can be missing."""
        is_absent = self.categories and cell not in self._spellings and is_missing(cell)
        return self.value_of(None if is_absent else str(cell))

    def _from_number(self, number: float, cell: str) -> Any:
        if number == UNREADABLE:
            raise self._fault(why_no_number(cell))
        return self.value_of(number)

    def _as_text(self, given: Any) -> str:
        if given is None:
            return next((each for each in _MISSING_CATEGORIES if each in self.categories), "")
        if isinstance(given, str):
            return str(self._spellings.get(given) or self._spellings.get(label_key(given), given))
        if isinstance(given, int) and str(given) in self.categories:  # as pandas reads a column of codes
            return str(given)
        raise self._fault(f"is {_shown(given)}; expected a string")

    def _as_number(self, given: Any) -> float | None:
        expected = {"f": "a number", "b": "true or false"}.get(self.kind, "a whole number")
        if given is None and self.takes_missing:
            return None
        if not isinstance(given, int | float) or (self.kind != "f" and given % 1):
            raise self._fault(f"is {_shown(given)}; expected {expected}")
        if not self.least <= given <= self.most:
            raise self._fault(f"is out of range; expected {expected} from {self.least:g} to {self.most:g}")
        return given

    def _fault(self, complaint: str) -> BadInput:
        return BadInput(f"column '{self.name}' {complaint}")


def _range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return max(np.iinfo(dtype).min, -LARGEST_INTEGER), min(np.iinfo(dtype).max, LARGEST_INTEGER)
    largest = float(np.finfo(dtype).max) if dtype == np.float16 else LARGEST_NUMBER
    return (0, 1) if dtype.kind == "b" else (-largest, largest)


def _shown(given: Any) -> str:
    if isinstance(given, list | dict):
        return "a list" if isinstance(given, list) else "an object"
    return "missing" if given is None else repr(given)[:40]
