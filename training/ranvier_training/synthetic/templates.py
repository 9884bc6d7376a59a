"""Sentences made from a file of templates, in sections. `{name}` in one is filled from the section of that name."""

import random
import re
from collections.abc import Callable
from pathlib import Path

_SLOT = re.compile(r"\{([a-z-]+)(\d?)\}")


class Templates:
    """A line may have several sides, split by ' = ', whose slots of the same name are then filled in step."""

    def __init__(self, file: Path) -> None:
        self.sections: dict[str, list[list[str]]] = {}
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                name, _, listed = line[1:].partition("]")  # a section may also list its lines after its name
                lines = self.sections[name] = [[each] for each in listed.strip().split("; ") if each]
            elif line.startswith("; "):
                lines += [[each] for each in line[2:].split("; ")]
            elif line and not line.startswith("#"):
                lines.append(line.split(" = "))

    def draw(self, section: str, chance: random.Random, other: Callable[[str], str] = str) -> list[str]:
        """The sides of one line. `other` fills a slot that names no section."""
        sides = chance.choice(self.sections[section])
        fillers = {
            slot: self.draw(slot[0], chance, other) if slot[0] in self.sections else [other(slot[0])]
            for slot in dict.fromkeys(_SLOT.findall(sides[0]))
        }
        return [
            _SLOT.sub(lambda slot: fillers[slot[1], slot[2]][side % len(fillers[slot[1], slot[2]])], text)  # noqa: B023
            for side, text in enumerate(sides)
        ]


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]
