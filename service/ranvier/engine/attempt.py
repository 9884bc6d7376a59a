"""One piece of work on its way through a model: run, write, send, and perhaps compare with another version."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ranvier.engine.call import Group
from ranvier.engine.catalogue import Share
from ranvier.engine.codings import answer
from ranvier.engine.comparison import Comparison, has_non_finite
from ranvier.engine.offload import Offloader
from ranvier.engine.served import Served
from ranvier.engine.work import Outputs, Work
from ranvier.errors import DeviceFault, Unavailable

SMALL_REPLY_SECONDS = 2e-5  # what is written this quickly is too small to count against the memory budget


def attempt_all(offloader: Offloader, share: Share[Any], works: Sequence[Work]) -> None:
    for work in works:
        attempt = _Attempt(offloader, share, work)
        share.served.batcher.submit_all(work.batches, work.outputs, attempt, attempt.write)


class _Attempt(Group):
    __slots__ = ("_is_halved", "_offloader", "_share", "_work")

    def __init__(self, offloader: Offloader, share: Share[Any], work: Work) -> None:
        Group.__init__(self, work.calls)
        self._offloader, self._share, self._work, self._is_halved = offloader, share, work, False

    def is_gone(self) -> bool:
        return self._is_halved or Group.is_gone(self)

    def hold(self, size: int) -> None:
        """Until the last of the calls that are still waiting is over."""
        if calls := [call for call in self.calls if not call.gone]:
            held = sum([call.answer_bytes for call in calls])
            calls[-1].tracker.budget.take_for_answers(size, held, sum([call.bytes_held for call in calls]))
            calls[-1].answer_bytes += size

    def write(self, outputs: Outputs) -> None:
        work = self._work
        if (seconds := work.writing_seconds(outputs)) > SMALL_REPLY_SECONDS:
            self.hold(work.reply_bytes(outputs))
        self._offloader.run(seconds, self, partial(work.write, outputs), partial(self._send, outputs), is_late=True)

    def fail(self, error: Exception) -> None:
        """Several calls try again in halves, until the one at fault stands alone."""
        if self.size == 1 or isinstance(error, DeviceFault | Unavailable):
            super().fail(error)
        elif not self.is_gone():
            self._is_halved, work = True, self._work
            for call in self.calls:
                call.forget_answer()
            again = partial(attempt_all, self._offloader, self._share)
            self._offloader.run(work.reading_seconds, Group(self.calls), work.halves, again, is_late=True)

    def _send(self, outputs: Outputs, bodies: list[bytes]) -> None:
        answer(self._offloader, self, bodies)
        if self.calls[0].is_request:
            served = self._share.served
            if served.last_used >= served.traffic.due:
                served.traffic.keep(self._work.sample(outputs), served.last_used)
            if self._share.is_split:
                served.metrics.non_finite += self._non_finite_answers(outputs)
        if self._share.repeat_on and self._share.candidate:
            self._compare(self._share.repeat_on, self._share.candidate, outputs)

    def _non_finite_answers(self, outputs: Outputs) -> int:
        """Roughly, since a call may have several rows."""
        arrays = [np.atleast_1d(array) for run in outputs for array in run if has_non_finite([array])]
        return min(
            self.size, max((int((~np.isfinite(a)).reshape(len(a), -1).any(axis=1).sum()) for a in arrays), default=0)
        )

    def _compare(self, other: Served, candidate: Served, outputs: Outputs) -> None:
        work, offloader = self._work, self._offloader
        group = Group([Comparison(candidate, tracker=call.tracker) for call in self.calls])

        def repeat() -> list[Work]:
            return [work.repeated_on(other, group.calls, outputs)]

        try:
            if other.batcher.room(group.size) < group.size:
                raise Unavailable("the other version has a full queue")
            for comparison, call in zip(group.calls, self.calls, strict=True):
                comparison.hold(call.bytes_held)
        except Unavailable as error:
            group.fail(error)
        else:
            offloader.run(work.reading_seconds, group, repeat, partial(attempt_all, offloader, Share(other, [])))
