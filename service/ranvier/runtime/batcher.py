"""Runs whatever has arrived for one model when the loop next turns, or when the model comes free.

There is no timer, so a lone request never waits for company, and batches grow only with the load.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from time import monotonic, thread_time
from typing import Protocol

from ranvier.errors import Unavailable
from ranvier.runtime.cost_model import INLINE_SECONDS, CostModel, Size
from ranvier.runtime.feeder import PartFeeder
from ranvier.runtime.merging import Outcome, has_rows, in_parts, join_parts, rows_in, run_merged
from ranvier.runtime.model import Model
from ranvier.runtime.session import stop_switch
from ranvier.runtime.signature import Array, Demand, Tensors

BRIEF_WAIT_SECONDS = 0.05  # with a longer backlog all work goes through the queue, which sheds load
SMALLEST_PART = 50_000  # elements; splitting a request finer would cost more than it saves
PATIENT_JOBS = 64  # this many may always wait, however slow the model


class NotAtOnce(Exception):
    """The work has to go through the queue."""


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
    positions: float  # past which a run that is already slow takes no more requests
    jobs: int  # waiting
    wait_seconds: float


class Batcher:
    def __init__(self, model: Model, limits: Limits, threads: Executor, on_run: Callable[[int, float], None]) -> None:
        self._model, self._limits, self._threads, self._on_run = model, limits, threads, on_run
        self._groups: dict[Hashable, deque[Job]] = {}  # they take turns
        self.waiting = 0
        self._is_active = False  # a flush is scheduled, or a run is on a thread
        self._is_on_thread = False
        self._is_behind = False  # jobs are outlasting the turn of the loop in which they came
        self.costs = CostModel()

    def admit(self) -> None:
        is_too_late = self.waiting >= PATIENT_JOBS and self._backlog_seconds > self._limits.wait_seconds
        if is_too_late or self.waiting >= self._limits.jobs:
            raise Unavailable(f"model '{self._model.name}' has a full queue; try again shortly")

    @property
    def is_busy(self) -> bool:
        """Whether nothing may skip the queue."""
        return self._is_on_thread or self._backlog_seconds > BRIEF_WAIT_SECONDS

    @property
    def _backlog_seconds(self) -> float:
        return self.waiting * self.costs.job_seconds

    def submit(self, tensors: Tensors, demand: Demand, caller: Caller, done: Callable[[list[Array]], None]) -> None:
        if demand.rows > self._limits.rows and demand.group is not None:
            rows = self._limits.rows
            if not self._limits.is_strict:
                rows = max(rows, SMALLEST_PART * demand.rows // max(1, demand.elements))
            if len(parts := in_parts(tensors, rows)) > 1:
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
        def submit(part: Tensors, then: Callable[[list[Array]], None]) -> None:
            self.submit(part, self._model.signature.demand_of(part, outputs), caller, then)

        if len(parts) == 1:
            submit(parts[0], lambda result: done([result]))
        elif parts:
            PartFeeder(parts, submit, done).start()
        else:
            done([])

    def run_at_once(
        self, parts: Sequence[Tensors], outputs: tuple[str, ...], requests: int
    ) -> tuple[list[list[Array]], float]:
        """Here and now, for that many requests, if it is known to be quick; with its seconds."""
        model = self._model
        demands = [model.signature.demand_of(part, outputs) for part in parts]
        rows, elements = sum([each.rows for each in demands]), sum([each.elements for each in demands])
        is_slow = model.has_unbounded_cost or not self.costs.allows_at_once(elements)
        if is_slow or any(demand.group is None for demand in demands):
            raise NotAtOnce
        most = self._limits.rows if self._limits.is_strict else max(self._limits.rows, rows // requests)
        started, processor_started = monotonic(), thread_time()
        results = [join_parts([self._run_here(piece, outputs) for piece in in_parts(part, most)]) for part in parts]
        seconds = monotonic() - started
        if parts:
            size = Size(requests, rows, elements, _elements_in(results))
            self.costs.learn(size, thread_time() - processor_started, seconds)
        return results, seconds

    def _run_here(self, tensors: Tensors, outputs: tuple[str, ...]) -> list[Array]:
        rows, started = rows_in(tensors), monotonic()
        results = self._model.session.run(outputs, tensors)
        if not has_rows(results, rows):
            raise NotAtOnce
        self._on_run(rows, monotonic() - started)
        return results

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
            if elements > self.costs.inline_elements or self._model.has_unbounded_cost:
                self._run_on_thread(jobs, elements, started)
                return
            self._deliver(jobs, elements, started, *self._run(jobs))
        self._is_active = self._is_behind = False

    def _take(self, now: float) -> tuple[list[Job], int]:
        key = next(iter(self._groups))
        group = self._groups.pop(key)
        jobs: list[Job] = []
        rows = elements = positions = 0
        while group:
            demand = group[0].demand
            is_long = positions + demand.positions > self._limits.positions
            is_slow = elements + demand.elements > self.costs.inline_elements
            if jobs and (key is None or rows + demand.rows > self._limits.rows or (is_long and is_slow)):
                break
            job = group.popleft()
            self.waiting -= 1
            if now > job.caller.deadline:
                job.caller.time_out()
            elif not job.caller.gone:
                jobs.append(job)
                rows, elements, positions = rows + demand.rows, elements + demand.elements, positions + demand.positions
        if group:
            self._groups[key] = group
        return jobs, elements

    def _run(self, jobs: list[Job], switch: object = None) -> tuple[list[Outcome], float]:
        started = thread_time()
        outcomes = run_merged(self._model.session, jobs, switch)
        return outcomes, thread_time() - started

    def _run_on_thread(self, jobs: list[Job], elements: int, started: float) -> None:
        self._fall_behind()
        for job in jobs:
            job.caller.watch_deadline()
        self._is_on_thread = True
        loop, switch = asyncio.get_running_loop(), stop_switch()
        last_deadline = max(job.caller.deadline for job in jobs)
        stopper = loop.call_later(last_deadline - started + 0.01, setattr, switch, "terminate", True)

        def resume(run: asyncio.Future[tuple[list[Outcome], float]]) -> None:
            stopper.cancel()
            self._is_on_thread = False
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
        rows, seconds = sum([job.demand.rows for job in jobs]), monotonic() - started
        self._on_run(rows, seconds)
        if not isinstance(outcomes[0], Exception):  # a failure is quick, and says nothing about the cost
            self.costs.learn(Size(len(jobs), rows, elements, _elements_in(outcomes)), cost, seconds)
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


def _elements_in(outcomes: Sequence[Outcome]) -> int:
    return sum([output.size for outcome in outcomes if not isinstance(outcome, Exception) for output in outcome])
