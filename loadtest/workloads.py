"""One row of the benchmark: the ways in which each contender can do the work, and what Ranvier is held to."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from loadtest.contenders import Contender
from loadtest.drivers import Measurement

FLOOR, SPACY, RAPIDOCR = "sockets alone", "spaCy, in-process", "RapidOCR's recogniser, in-process"
ON_IDENTICAL = "{} on identical heads"
CONNECTIONS = 64

Trial = Callable[[int], Measurement]  # given the seconds to run for


@dataclass(frozen=True)
class Entry:
    """One way for one contender to do the work."""

    name: str
    trial: Trial
    contender: Contender | None = None
    check: Callable[[], None] = lambda: None


class Ratio(NamedTuple):
    to: str
    target: float | None = None
    of: str | None = None  # Ranvier with its defaults, unless another is named


@dataclass(frozen=True)
class Workload:
    title: str
    entries: Callable[[], Sequence[Entry]]
    ratios: Sequence[Ratio]
    unit: str = "requests/s"

    @property
    def is_latency(self) -> bool:
        return self.unit == "µs"


def as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
