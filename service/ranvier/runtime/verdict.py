"""Whether a version may take traffic by itself."""

from typing import Literal, Protocol

from ranvier.manifest import Record
from ranvier.runtime.layout import Source
from ranvier.runtime.routing import Routing

type Cause = Literal["interface", "failures", "non-finite", "canary", "waiting"]


class Verdict(Record):
    format: Literal[1] = 1
    cause: Cause | None = None  # for which it is held back
    reason: str = ""
    requests: int = 0  # real ones, that were replayed
    changed: float | None = None  # the share of their answers
    speed: float | None = None  # as a multiple of the serving version's
    routing: str = ""  # the state of routing.json when it was reached

    def __str__(self) -> str:
        if self.changed is None or self.speed is None:
            return self.reason
        figures = (
            f"on {self.requests} recent requests, {self.changed:.0%} of answers changed, at {self.speed:.2g}x the speed"
        )
        return f"{self.reason} ({figures})" if self.reason else figures


class Judge[Served](Protocol):
    def known(self, name: str, source: Source, version: int, routing: Routing) -> Verdict | None:
        """What was decided about the version's files as they are now. Routing it traffic since then lifts a hold."""

    def judge(self, source: Source, new: Served, serving: Served | None, *, is_start: bool) -> Verdict:
        """Returns once every worker has had its say."""
