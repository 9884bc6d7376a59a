"""Keeps slow decoding and encoding off the event loop.

A hop to a thread costs more than a small request does, so quick work stays inline. Long work has a thread
of its own: it cannot hold up the middling kind, and only one huge picture is ever in memory decoded.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ranvier.engine.call import Call
from ranvier.errors import Unavailable

QUICK_SECONDS = 0.0015
LONG_SECONDS = 0.05

Value = TypeVar("Value")


class Offloader:
    def __init__(self) -> None:
        self._middling, self._long = _Queue(room=256), _Queue(room=32)

    def run(
        self,
        cost: float,
        call: Call,
        work: Callable[[], Value],
        then: Callable[[Value], None],
        *,
        is_late: bool = False,
    ) -> None:
        """Does `work`, of about `cost` seconds, and passes its result to `then` on the loop.

        A late step of a call goes first and is never refused, so that the work spent on it is not wasted.
        """
        if cost < QUICK_SECONDS:
            then(work())
        else:
            (self._middling if cost < LONG_SECONDS else self._long).add(_Job(call, work, then), urgent=is_late)


class _Job(NamedTuple):
    call: Call
    work: Callable[[], Any]
    then: Callable[[Any], None]


class _Queue:
    def __init__(self, room: int) -> None:
        self._room, self._thread = room, ThreadPoolExecutor(1, "ranvier-offload")
        self._jobs: deque[_Job] = deque()
        self._is_busy = False

    def add(self, job: _Job, *, urgent: bool) -> None:
        self._jobs = deque(waiting for waiting in self._jobs if not waiting.call.gone)
        if urgent:
            self._jobs.appendleft(job)
        elif len(self._jobs) < self._room:
            self._jobs.append(job)
        else:
            raise Unavailable("too many large requests are waiting; try again shortly")
        job.call.watch_deadline()
        self._run_next()

    def _run_next(self) -> None:
        while self._jobs and not self._is_busy:
            job = self._jobs.popleft()
            if not job.call.gone:
                self._is_busy = True
                running = asyncio.get_running_loop().run_in_executor(self._thread, job.work)
                running.add_done_callback(partial(self._resume, job))

    def _resume(self, job: _Job, running: asyncio.Future[Any]) -> None:
        self._is_busy = False
        try:
            value = running.result()
            if not job.call.gone:
                job.then(value)
        except Exception as error:
            job.call.fail(error)
        self._run_next()
