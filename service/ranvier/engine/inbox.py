"""Gathers the requests of one turn of the loop by target."""

from collections.abc import Callable, Hashable

from ranvier.engine.call import Call, Group
from ranvier.runtime.turn import Turn


class Inbox[Target: Hashable, AnyCall: Call]:
    def __init__(self, turn: Turn, serve: Callable[[Target, list[AnyCall]], None]) -> None:
        self._turn, self._serve = turn, serve
        self._groups: dict[Target, list[AnyCall]] = {}

    def add(self, target: Target, call: AnyCall) -> None:
        if calls := self._groups.get(target):
            calls.append(call)
            return
        if not self._groups:
            self._turn.at_end(self._flush)
        self._groups[target] = [call]

    def _flush(self) -> None:
        groups, self._groups = self._groups, {}
        for target, calls in groups.items():
            try:
                self._serve(target, calls)
            except Exception as error:
                Group(calls).fail(error)
