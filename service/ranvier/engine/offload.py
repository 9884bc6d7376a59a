"""Keeps slow decoding and encoding off the event loop.

A hop to a thread costs more than a small request does, so quick work stays inline. Long work has a thread
of its own: it cannot hold up the middling kind, and only one huge picture is ever in memory decoded.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, NoReturn

from ranvier.engine.call import Call, Group
from ranvier.engine.work import Reject
from ranvier.errors import Unavailable
from ranvier.runtime.cost_model import INLINE_SECONDS

QUICK_SECONDS = 0.0015  # for one call
LONG_SECONDS = 0.05


class Offloader:
    def __init__(self) -> None:
        self._middling, self._long = _Queue(room=256), _Queue(room=32)

    def run[Value](
        self,
        seconds: float,
        group: Group,
        step: Callable[[], Value],
        then: Callable[[Value], None],
        *,
        is_late: bool = False,
    ) -> None:
        """Does a step of about that many seconds, and passes its result to `then` on the loop. Errors go to the group.

        A late step of a call goes first and is never refused, so that the work spent on it is not wasted.
        """
        try:
            if seconds < INLINE_SECONDS and seconds < QUICK_SECONDS * group.size:
                then(step())
            else:
                (self._middling if seconds < LONG_SECONDS else self._long).add(_Job(group, step, then), urgent=is_late)
        except Exception as error:
            group.fail(error)

    def read[AnyCall: Call, Value](
        self,
        calls: list[AnyCall],
        seconds_for: Callable[[AnyCall], float],
        step: Callable[[list[AnyCall], Reject], Value],
        then: Callable[[Value], None],
    ) -> None:
        """Reads the quick calls together, here and now, and each slow one alone on a thread."""
        quick = []
        for call in calls:
            if (seconds := seconds_for(call)) < QUICK_SECONDS:
                quick.append(call)
            else:
                self.run(seconds, Group([call]), partial(step, [call], _raise), then)
        if quick:
            then(step(quick, Call.fail))


def _raise(call: Call, error: Exception) -> NoReturn:
    """A thread must not answer a call; the error reaches it through its group, which it has to itself."""
    raise error


class _Job(NamedTuple):
    group: Group
    step: Callable[[], Any]
    then: Callable[[Any], None]


class _Queue:
    def __init__(self, room: int) -> None:
        self._room, self._thread = room, ThreadPoolExecutor(1, "ranvier-offload")
        self._jobs: deque[_Job] = deque()
        self._is_busy = False

    def add(self, job: _Job, *, urgent: bool) -> None:
        self._jobs = deque(waiting for waiting in self._jobs if not waiting.group.is_gone())
        if urgent:
            self._jobs.appendleft(job)
        elif len(self._jobs) < self._room:
            self._jobs.append(job)
        else:
            raise Unavailable("too many large requests are waiting; try again shortly")
        job.group.watch_deadline()
        self._run_next()

    def _run_next(self) -> None:
        while self._jobs and not self._is_busy:
            job = self._jobs.popleft()
            if not job.group.is_gone():
                self._is_busy = True
                running = asyncio.get_running_loop().run_in_executor(self._thread, job.step)
                running.add_done_callback(partial(self._resume, job))

    def _resume(self, job: _Job, running: asyncio.Future[Any]) -> None:
        self._is_busy = False
        try:
            value = running.result()
            if not job.group.is_gone():
                job.then(value)
        except Exception as error:
            job.group.fail(error)
        self._run_next()
