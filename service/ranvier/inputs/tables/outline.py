"""Tells a table's rows from what surrounds them: titles, the header, units, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from ranvier.inputs.tables.cells import is_missing, is_word, name_key, readings

MOST_TITLES, MOST_FOOTERS = 30, 5
MOST_WORDS_IN_A_NAME = 4
_TOTAL = re.compile(r"(grand )?(totals?|totaux|totale|sum|summe|gesamt|average|mean)( ?\(.*\))?:?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|units?", re.IGNORECASE)


class Outline:
    """Of a table, from its first rows. `known` are names that its header is likely to hold."""

    def __init__(self, rows: Sequence[Sequence[str]], known: Collection[str]) -> None:
        self._rows = rows = [[cell.strip() for cell in row] for row in rows]
        self._known, self._body = set(map(name_key, known)), rows[min(len(rows) // 2, MOST_TITLES) :]
        self.usual_cells = _commonest([_filled(row) for row in self._body])
        self.width = _commonest([len(row) for row in self._body])
        self._numeric = [place for place in range(self.width) if _is_numeric(_column(self._body, place))]
        self.header = self._find_header()
        if self.header is None:
            self.start = next((index for index, row in enumerate(rows) if not self._is_title(row)), 0)
        else:
            self.start, self.width = self.header + 1, len(rows[self.header])
            self.start += any(map(self._is_units, rows[self.start : self.start + 1]))

    def is_footer(self, row: Sequence[str]) -> bool:
        """Of a row at the end."""
        cells = {place: cell.strip() for place, cell in enumerate(row) if cell.strip()}
        if len(cells) == 1 and 0 in cells:
            return is_word(cells[0]) and (self.usual_cells > 2 or len(row) < self.usual_cells or 0 in self._numeric)
        totals = [place for place, cell in cells.items() if _TOTAL.fullmatch(cell)]
        is_a_value = any(_column(self._rows, place).count(cells[place]) > 1 for place in totals)
        return bool(totals) and not is_a_value and any(map(readings, cells.values()))

    def _is_title(self, row: Sequence[str]) -> bool:
        is_alone = _filled(row) == 1 and self.usual_cells > 1
        is_caption = _filled(row) <= 2 and row[0].endswith(":") and self.usual_cells > 1
        return is_alone or is_caption or (row[0].startswith("# ") and len(row) != self.width)

    def _find_header(self) -> int | None:
        """The likeliest of the rows down to the first full one."""
        candidates = []
        for index, row in enumerate(self._rows[:MOST_TITLES]):
            if not self._is_title(row):
                candidates.append((self._likeness(row), _filled(row), -index))
                is_over = candidates[-1][0] or self.usual_cells > 1 or index > 2  # a lone column may have a title too
                if _filled(row) >= self.usual_cells and is_over:
                    break
        likeness, _, index = max(candidates, default=(0, 0, 0))
        return -index if likeness else None

    def _likeness(self, row: Sequence[str]) -> int:
        """To a header: 3 by its names, 2 by standing over numbers, 1 by being unlike the rest, or 0."""
        others = [each for each in self._body if each != row] or [each for each in self._rows if each != row]
        novel = [place for place, cell in enumerate(row) if cell and cell not in _column(others, place)]
        if any(name_key(row[place]) in self._known for place in novel):
            return 3
        over_numbers = self._over_numbers(row)
        words = [cell for cell in over_numbers if is_word(cell)]
        if over_numbers and 2 * len(words) >= len(over_numbers):
            return 2
        if _counts(over_numbers) and not any(_counts(self._over_numbers(each)) for each in others):
            return 2
        if over_numbers:
            return any(_is_of_classes(_column(others, place)) for place in novel if is_word(row[place]))
        are_names = all(len(cell.split()) <= MOST_WORDS_IN_A_NAME and not cell.endswith((".", "!")) for cell in row)
        return are_names and len(novel) == _filled(row) > 1 and bool(others)

    def _over_numbers(self, row: Sequence[str]) -> list[str]:
        return [row[place] for place in self._numeric if place < len(row) and not is_missing(row[place])]

    def _is_units(self, row: Sequence[str]) -> bool:
        if not "".join(row).strip("-–—=: "):  # none has a unit, or it is a line under the header
            return True
        units = self._over_numbers(row)
        rest = [cell for place, cell in enumerate(row) if place not in self._numeric and not is_missing(cell)]
        return bool(units) and all(map(is_word, units)) and (len(units) > 1 or all(map(_UNIT.fullmatch, rest)))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _commonest(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda entry: entry[::-1])[0]


def _column(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    return [row[place] for row in rows if place < len(row)]


def _is_numeric(cells: list[str]) -> bool:
    present = [cell for cell in cells[:MOST_TITLES] if not is_missing(cell)]
    return 2 * sum(bool(readings(cell)) for cell in present) > len(present)


def _is_of_classes(cells: list[str]) -> bool:
    return 10 * len(set(cells)) <= len(cells)


def _counts(cells: list[str]) -> bool:
    """Whether these are years in order, or pandas' names for columns that have none: 0, 1, 2."""
    numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
    steps = {(after > before) - (after < before) for before, after in pairwise(numbers)}
    if steps not in ({1}, {-1}) or len(numbers) < sum(bool(readings(cell)) for cell in cells):
        return False
    return all(1900 <= number <= 2100 for number in numbers) or (numbers == [*range(len(numbers))] and len(numbers) > 2)
