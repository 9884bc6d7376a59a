"""Runs whatever has arrived for one model when the loop next turns, or when the model comes free.

There is no timer, so a lone request never waits for company, and batches grow only with the load.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from time import monotonic, thread_time
from typing import Protocol

from ranvier.errors import Unavailable
from ranvier.runtime.merging import Outcome, in_parts, join_parts, run_merged
from ranvier.runtime.model import Model
from ranvier.runtime.session import stop_switch
from ranvier.runtime.signature import Array, Demand, Tensors

INLINE_SECONDS = 0.005  # a shorter run stays on the loop, since the hop to a thread would cost a good part of it
PARTS_AT_ONCE = 8  # of one request; a short text's sentences can then all join those of other texts
PATIENT_JOBS = 64  # this many may always wait, however slow the model


class Caller(Protocol):
    gone: bool  # answered or disconnected: nothing more is wanted
    deadline: float
    queue_seconds: float
    run_seconds: float

    def fail(self, error: Exception) -> None: ...

    def watch_deadline(self) -> None:
        """Told when the answer will not come within this turn of the loop."""

    def time_out(self) -> None: ...


@dataclass(slots=True)
class Job:
    tensors: Tensors
    demand: Demand
    caller: Caller
    done: Callable[[list[Array]], None]
    queued_at: float


@dataclass(frozen=True)
class Limits:
    rows: int  # in one run
    is_strict: bool  # whether a single request is split to that many rows even where they are tiny
    jobs: int  # waiting
    wait_seconds: float


class Batcher:
    def __init__(self, model: Model, limits: Limits, threads: Executor, on_run: Callable[[int, float], None]) -> None:
        self._model, self._limits, self._threads, self._on_run = model, limits, threads, on_run
        self._groups: dict[Hashable, deque[Job]] = {}  # they take turns
        self.waiting = 0
        self._room = limits.jobs
        self._is_active = False  # a flush is scheduled, or a run is on a thread
        self._is_behind = False  # jobs are outlasting the turn of the loop in which they came
        self._inline_elements = 0.0  # the largest input that measurements say is quick enough
        self._job_seconds = 0.0

    def admit(self) -> None:
        if self.waiting >= self._room:
            raise Unavailable(f"model '{self._model.name}' has a full queue; try again shortly")

    def submit(self, tensors: Tensors, demand: Demand, caller: Caller, done: Callable[[list[Array]], None]) -> None:
        if demand.rows > self._limits.rows and demand.group is not None:
            parts = in_parts(tensors, demand, self._limits.rows, strict=self._limits.is_strict)
            if len(parts) > 1:
                self.submit_in_turn(parts, demand.outputs, caller, lambda outputs: done(join_parts(outputs)))
                return
        job = Job(tensors, demand, caller, done, monotonic())
        if group := self._groups.get(demand.group):
            group.append(job)
        else:
            self._groups[demand.group] = deque([job])
        self.waiting += 1
        if self._is_behind:
            caller.watch_deadline()
        elif not self._is_active:
            self._is_active = True
            asyncio.get_running_loop().call_soon(self._flush)

    def submit_in_turn(
        self,
        parts: Sequence[Tensors],
        outputs: tuple[str, ...],
        caller: Caller,
        done: Callable[[list[list[Array]]], None],
    ) -> None:
        """Queues a few parts at a time, so that other callers get in between."""
        if len(parts) == 1:
            demand = self._model.signature.demand_of(parts[0], outputs)
            self.submit(parts[0], demand, caller, lambda result: done([result]))
        elif parts:
            _Relay(self, self._model, parts, outputs, caller, done).start()
        else:
            done([])

    def _flush(self) -> None:
        turn_ends = monotonic() + INLINE_SECONDS
        while self._groups:
            started = monotonic()
            if started > turn_ends:
                self._fall_behind()
                asyncio.get_running_loop().call_soon(self._flush)
                return
            jobs, elements = self._take(started)
            if not jobs:
                continue
            if elements > self._inline_elements or self._model.has_unbounded_cost:
                self._run_on_thread(jobs, elements, started)
                return
            self._deliver(jobs, elements, started, *self._run(jobs))
        self._is_active = self._is_behind = False

    def _take(self, now: float) -> tuple[list[Job], int]:
        key = next(iter(self._groups))
        group = self._groups.pop(key)
        jobs: list[Job] = []
        rows = elements = 0
        budget = 0 if key is None else self._limits.rows
        while group and (not jobs or rows + group[0].demand.rows <= budget > 0):
            job = group.popleft()
            self.waiting -= 1
            if now > job.caller.deadline:
                job.caller.time_out()
            elif not job.caller.gone:
                jobs.append(job)
                rows += job.demand.rows
                elements += job.demand.elements
        if group:
            self._groups[key] = group
        return jobs, elements

    def _run(self, jobs: list[Job], switch: object = None) -> tuple[list[Outcome], float]:
        started = thread_time()  # processor time, so that being descheduled does not make the model look slow
        outcomes = run_merged(self._model.session, jobs, switch)
        return outcomes, thread_time() - started

    def _run_on_thread(self, jobs: list[Job], elements: int, started: float) -> None:
        self._fall_behind()
        for job in jobs:
            job.caller.watch_deadline()
        loop, switch = asyncio.get_running_loop(), stop_switch()
        last_deadline = max(job.caller.deadline for job in jobs)
        stopper = loop.call_later(last_deadline - started + 0.01, setattr, switch, "terminate", True)

        def resume(run: asyncio.Future[tuple[list[Outcome], float]]) -> None:
            stopper.cancel()
            self._deliver(jobs, elements, started, *run.result())
            self._flush()

        loop.run_in_executor(self._threads, self._run, jobs, switch).add_done_callback(resume)

    def _fall_behind(self) -> None:
        if not self._is_behind:
            self._is_behind = True
            for group in self._groups.values():
                for job in group:
                    job.caller.watch_deadline()

    def _deliver(self, jobs: list[Job], elements: int, started: float, outcomes: list[Outcome], cost: float) -> None:
        seconds = monotonic() - started
        self._on_run(sum([job.demand.rows for job in jobs]), seconds)
        if not isinstance(outcomes[0], Exception):  # a failure is quick, and says nothing about the cost
            self._learn(len(jobs), elements, cost, seconds)
        for job, outcome in zip(jobs, outcomes, strict=True):
            caller = job.caller
            if caller.gone:
                continue
            caller.queue_seconds += started - job.queued_at
            caller.run_seconds += seconds
            if isinstance(outcome, Exception):
                caller.fail(outcome)
                continue
            try:
                job.done(outcome)
            except Exception as error:  # one caller's fault must not reach the next
                caller.fail(error)

    def _learn(self, jobs: int, elements: int, cost: float, seconds: float) -> None:
        affordable = elements * min(2.0, INLINE_SECONDS / (cost + 1e-9))  # at most doubled: cost may be quadratic
        self._inline_elements = (max if cost < INLINE_SECONDS else min)(self._inline_elements, affordable)
        self._job_seconds += 0.2 * (seconds / jobs - self._job_seconds)
        in_time = int(self._limits.wait_seconds / (self._job_seconds + 1e-9))
        self._room = min(self._limits.jobs, max(PATIENT_JOBS, in_time))


class _Relay:
    """A class rather than a closure that calls itself, which would be a cycle for the collector to find."""

    def __init__(
        self,
        batcher: Batcher,
        model: Model,
        parts: Sequence[Tensors],
        outputs: tuple[str, ...],
        caller: Caller,
        done: Callable[[list[list[Array]]], None],
    ) -> None:
        self._batcher, self._signature, self._parts, self._outputs = batcher, model.signature, parts, outputs
        self._caller, self._done = caller, done
        self._results: list[list[Array]] = [[]] * len(parts)
        self._queued = self._answered = 0

    def start(self) -> None:
        for _ in self._parts[:PARTS_AT_ONCE]:
            self._queue_next()

    def _queue_next(self) -> None:
        part, keep = self._parts[self._queued], partial(self._keep, self._queued)
        self._queued += 1
        self._batcher.submit(part, self._signature.demand_of(part, self._outputs), self._caller, keep)

    def _keep(self, index: int, result: list[Array]) -> None:
        self._results[index] = result
        self._answered += 1
        if self._answered == len(self._parts):
            self._done(self._results)
        elif self._queued < len(self._parts):
            self._queue_next()
