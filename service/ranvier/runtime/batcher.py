"""Runs whatever has arrived for one model at the end of the loop's turn, or when the model comes free.

There is no timer, so a lone request never waits for company, and batches grow only with the load.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from time import monotonic, thread_time
from typing import Any, Protocol

from msgspec import Struct

from ranvier.errors import OutOfMemory
from ranvier.runtime.cost_model import INLINE_SECONDS, CostModel
from ranvier.runtime.feeder import PartFeeder
from ranvier.runtime.merging import Outcome, in_parts, join_parts, run_merged
from ranvier.runtime.model import Model
from ranvier.runtime.padding import MASK, MOST_POSITIONS, can_pad, neighbours
from ranvier.runtime.session import stop_switch
from ranvier.runtime.signature import Array, Demand, Tensors
from ranvier.runtime.turn import Turn

SMALLEST_PART = 50_000  # elements; splitting a request finer would cost more than it saves
PATIENT_REQUESTS = 64  # this many may always wait, however slow the model
SMALLEST_COUNTED = 1 << 16  # bytes of outputs; smaller ones are gone within the turn
MOST_COMPARED = 128  # of the jobs that have waited longest, for their lengths
ANY_LENGTH = "any length"  # the key of the queue whose jobs may be padded
WATCH_SECONDS = 0.02  # how often a run on a thread is checked for still being wanted


class Owner(Protocol):
    """The requests that a job is for."""

    size: int
    queue_seconds: float
    run_seconds: float

    def is_gone(self) -> bool:
        """Whether all are answered or have left, so that nothing more is wanted."""

    def fail(self, error: Exception) -> None: ...

    def hold(self, size: int) -> None:
        """Counts that many bytes of outputs against the memory budget, or raises."""

    def watch_deadline(self) -> None:
        """Told when the answer will not come within this turn of the loop."""


class Job(Struct):
    tensors: Tensors
    outputs: tuple[str, ...]
    demand: Demand
    owner: Owner
    done: Callable[[list[Array]], None]
    requests: int
    queued_at: float


class Run(Struct):
    """The jobs that go through the model together."""

    jobs: list[Job]
    elements: int
    size_class: Hashable
    outcomes: Sequence[Outcome] = ()
    started: float = 0
    seconds: float = 0
    processor_seconds: float = 0


@dataclass(frozen=True)
class Limits:
    rows: int  # in one run
    is_strict: bool  # whether a single request is split to that many rows even where they are tiny
    positions: float  # past which a run that is already slow takes no more requests
    requests: int  # waiting
    wait_seconds: float


class Batcher:
    def __init__(
        self, model: Model, limits: Limits, turn: Turn, threads: Executor, on_run: Callable[[int, float], None]
    ) -> None:
        self._model, self._limits, self._turn, self._threads, self._on_run = model, limits, turn, threads, on_run
        self._queues: dict[Hashable, deque[Job]] = {}  # by merge key; they take turns
        self._most_unsplit_rows = 1 if model.signature.takes_one_row else limits.rows
        self._costs = CostModel()
        self.waiting = 0  # requests
        self._is_active = False  # a flush is scheduled, or a run is on a thread
        self._is_behind = False  # jobs are outlasting the turn of the loop in which they came

    def room(self, wanted: int) -> int:
        """How many of that many requests may join the queue."""
        most = self._limits.requests
        if self.waiting + wanted > PATIENT_REQUESTS and (seconds := self._costs.request_seconds):
            most = min(most, max(PATIENT_REQUESTS, int(self._limits.wait_seconds / seconds)))
        return wanted if self.waiting + wanted <= most else max(0, most - self.waiting)

    def most_rows(self, demand: Demand) -> float:
        """How many rows like these one run may take from several requests."""
        if demand.merge_key is None:
            return 0
        within_cache = self._limits.positions / (demand.positions or 1)
        still_quick = self._costs.inline_elements.get(demand.size_class, 0) / (demand.elements or 1)
        return min(self._limits.rows, demand.rows * max(within_cache, still_quick))

    def submit(
        self, tensors: Tensors, outputs: tuple[str, ...], owner: Owner, done: Callable[[list[Array]], None]
    ) -> None:
        demand = self._model.signature.demand_of(tensors)
        if demand.rows > self._most_unsplit_rows and (rows := self._part_rows(demand)) < demand.rows:
            self._submit_in_parts(tensors, rows, outputs, owner, done)
            return
        job = Job(tensors, outputs, demand, owner, done, min(owner.size, demand.rows) or 1, monotonic())
        key = demand.merge_key
        if self._model.findings.padding and key is not None and can_pad(tensors):
            key = ANY_LENGTH
        if queue := self._queues.get(key):
            queue.append(job)
        else:
            self._queues[key] = deque([job])
        self.waiting += job.requests
        if self._is_behind:
            owner.watch_deadline()
        elif not self._is_active:
            self._is_active = True
            self._turn.at_end(self._flush)

    def submit_all(
        self,
        parts: Sequence[Tensors],
        outputs: tuple[str, ...],
        owner: Owner,
        done: Callable[[list[list[Array]]], None],
    ) -> None:
        if len(parts) == 1:
            self.submit(parts[0], outputs, owner, lambda result: done([result]))
        elif parts:
            PartFeeder(parts, lambda part, then: self.submit(part, outputs, owner, then), done).start()
        else:
            done([])

    def _part_rows(self, demand: Demand) -> int:
        """How many rows of one large request run at a time."""
        if demand.merge_key is None:
            return 1 if self._model.signature.takes_one_row else demand.rows
        fewest = 0 if self._limits.is_strict else SMALLEST_PART * demand.rows // max(1, demand.elements)
        return max(self._limits.rows, fewest)

    def _submit_in_parts(
        self, tensors: Tensors, rows: int, outputs: tuple[str, ...], owner: Owner, done: Callable[[list[Array]], None]
    ) -> None:
        self.submit_all(in_parts(tensors, rows), outputs, owner, lambda parts: done(join_parts(parts)))

    def _flush(self) -> None:
        turn_ends = monotonic() + INLINE_SECONDS
        while self._queues:
            if monotonic() > turn_ends:
                self._fall_behind()
                asyncio.get_running_loop().call_soon(self._flush)
                return
            if not (run := self._take()).jobs:
                continue
            if self._model.has_unbounded_cost or not self._costs.is_quick(run.size_class, run.elements):
                self._run_on_thread(run)
                return
            self._deliver(self._execute(run))
        self._is_active = self._is_behind = False

    def _take(self) -> Run:
        key = next(iter(self._queues))
        queue = self._queues.pop(key)
        taken = self._of_like_lengths(queue) if key is ANY_LENGTH else self._first_come(queue)
        jobs: list[Job] = []
        elements = 0
        for job in taken:
            self.waiting -= job.requests
            if not job.owner.is_gone():
                jobs.append(job)
                elements += job.demand.elements
        if queue:
            self._queues[key] = queue
        return Run(jobs, elements, jobs[0].demand.size_class if jobs else None)

    def _first_come(self, queue: deque[Job]) -> list[Job]:
        jobs = [queue.popleft()]
        if queue:
            rows, most = jobs[0].demand.rows or 1, self.most_rows(jobs[0].demand)
            while queue and rows + queue[0].demand.rows <= most:
                jobs.append(queue.popleft())
                rows += jobs[-1].demand.rows or 1
        return jobs

    def _of_like_lengths(self, queue: deque[Job]) -> list[Job]:
        """The job that has waited longest always goes, so a long text is never starved."""
        oldest = [queue.popleft() for _ in range(min(len(queue), MOST_COMPARED))]
        most_positions = MOST_POSITIONS[self._model.session.provider]
        chosen = neighbours([job.tensors[MASK].shape for job in oldest], self._limits.rows, most_positions)
        queue.extendleft(oldest[index] for index in reversed(range(len(oldest))) if index not in chosen)
        return [oldest[index] for index in chosen]

    def _execute(self, run: Run, switch: object = None) -> Run:
        run.started = monotonic()
        run.outcomes = run_merged(self._model, run.jobs, switch)
        run.seconds = run.processor_seconds = monotonic() - run.started
        return run

    def _run_on_thread(self, run: Run) -> None:
        def execute() -> None:
            started = thread_time()  # since a thread waits for its core and for the GIL
            self._execute(run, switch).processor_seconds = thread_time() - started
            self._model.session.release_memory()

        def resume(_: object) -> None:
            self._deliver(run)
            run.outcomes = ()  # the watch for callers who leave keeps the run a little longer
            self._flush()

        self._fall_behind()
        for job in run.jobs:
            job.owner.watch_deadline()
        switch = stop_switch()
        running = asyncio.get_running_loop().run_in_executor(self._threads, execute)
        running.add_done_callback(resume)
        _stop_when_unwanted(running, run.jobs, switch)

    def _fall_behind(self) -> None:
        if not self._is_behind:
            self._is_behind = True
            for queue in self._queues.values():
                for job in queue:
                    job.owner.watch_deadline()

    def _deliver(self, run: Run) -> None:
        started, seconds, rows, requests = run.started, run.seconds, 0, 0
        for job, outcome in zip(run.jobs, run.outcomes):
            owner = job.owner
            owner.queue_seconds += started - job.queued_at
            owner.run_seconds += seconds
            try:
                if isinstance(outcome, Exception):
                    self._fail(job, outcome)
                    continue
                rows, requests = rows + job.demand.rows, requests + job.requests
                if (size := sum([array.nbytes for array in outcome])) > SMALLEST_COUNTED:
                    owner.hold(size)
                    outcome = [array.copy() for array in outcome]  # or they would count against the next run's memory
                job.done(outcome)
            except Exception as error:  # one owner's fault must not reach the next
                owner.fail(error)
        if requests:
            self._on_run(rows, seconds)
        if requests or seconds > INLINE_SECONDS:  # a quick failure says nothing about the cost
            self._costs.learn(run.size_class, requests or 1, run.elements, run.processor_seconds, seconds)

    def _fail(self, job: Job, error: Exception) -> None:
        """Rows that do not fit in memory together may fit apart."""
        rows = job.demand.rows
        if isinstance(error, OutOfMemory) and job.demand.merge_key is not None and rows > 1:
            self._submit_in_parts(job.tensors, (rows + 1) // 2, job.outputs, job.owner, job.done)
        else:
            job.owner.fail(error)


def _stop_when_unwanted(run: asyncio.Future[None], jobs: list[Job], switch: Any) -> None:
    if all(job.owner.is_gone() for job in jobs):
        switch.terminate = True
    elif not run.done():
        run.get_loop().call_later(WATCH_SECONDS, _stop_when_unwanted, run, jobs, switch)
