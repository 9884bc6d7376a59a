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
from ranvier.runtime.merging import Outcome, check_rows, in_parts, join_parts, run_merged
from ranvier.runtime.model import Model
from ranvier.runtime.relay import Relay
from ranvier.runtime.session import stop_switch
from ranvier.runtime.signature import Array, Demand, Tensors

INLINE_SECONDS = 0.005  # a shorter run stays on the loop, since the hop to a thread would cost a good part of it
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
        def submit(part: Tensors, then: Callable[[list[Array]], None]) -> None:
            self.submit(part, self._model.signature.demand_of(part, outputs), caller, then)

        if len(parts) == 1:
            submit(parts[0], lambda result: done([result]))
        elif parts:
            Relay(parts, submit, done).start()
        else:
            done([])

    def run_at_once(
        self, parts: Sequence[Tensors], outputs: tuple[str, ...], requests: int
    ) -> tuple[list[list[Array]], float]:
        """Here and now, for that many requests, if nobody waits and it is known to be quick; with its seconds."""
        model = self._model
        demands = [model.signature.demand_of(part, outputs) for part in parts]
        elements = sum([demand.elements for demand in demands])
        is_odd = any(demand.group is None or demand.rows > self._limits.rows for demand in demands)
        if is_odd or self._is_behind or elements > self._inline_elements or model.has_unbounded_cost:
            raise NotAtOnce
        started, processor_started = monotonic(), thread_time()
        results = [model.session.run(outputs, part) for part in parts]
        seconds = monotonic() - started
        for demand, result in zip(demands, results, strict=True):
            check_rows(result, demand.rows)
            self._on_run(demand.rows, seconds / len(demands))
        self._learn(requests, elements, thread_time() - processor_started, seconds)
        return results, seconds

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
