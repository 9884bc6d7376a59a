"""Polls the repository, and keeps this worker in step with the others."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from time import monotonic, thread_time

from ranvier.engine.core import Engine
from ranvier.engine.snapshots import Note, WorkerSnapshots
from ranvier.errors import DeadlinePassed, SetupError
from ranvier.memory import release_free_memory
from ranvier.monitoring.metrics import Snapshot, add

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 0.2
POLLING_SHARE = 0.02  # of one core, however many models there are


class Watcher:
    def __init__(self, engine: Engine, snapshots: WorkerSnapshots, also_refresh: Callable[[], None]) -> None:
        self._engine, self._snapshots, self._also_refresh = engine, snapshots, also_refresh
        self._thread = ThreadPoolExecutor(1, "ranvier-load")
        self._settled_at = 0.0  # every change to the files before this moment has been acted on
        self._complaints: dict[Callable[[], None], str | None] = {}

    async def run(self) -> None:
        await asyncio.gather(self._poll(), self._publish())

    async def settle(self) -> None:
        """Returns once every worker has acted on the files as they are now."""
        now, patience = monotonic(), self._engine.settings.deadline_seconds
        while self._settled_at < now:
            await asyncio.sleep(0.02)
        notes = await self._snapshots.others(lambda note: note["settled_at"] >= now, patience)
        if any(note["is_alive"] and note["settled_at"] < now for note in notes):
            raise DeadlinePassed("the change is saved, but a worker has not acted on it yet")

    async def snapshot(self) -> Snapshot:
        """The metrics of all workers, with every request that was answered before this call."""
        now = monotonic()
        others = await self._snapshots.others(lambda note: note["written_at"] >= now, patience=2)
        own = self._note()
        total: Snapshot = reduce(add, [note["counts"] for note in others], own["counts"])
        total["models"] = {key: total["models"][key] for key in own["counts"]["models"]}
        total["now"] = reduce(add, [note["now"] for note in others if note["is_alive"]], own["now"])
        total["last_used"] = {key: max(n["last_used"].get(key, 0) for n in (own, *others)) for key in total["models"]}
        return total

    async def _poll(self) -> None:
        loop, scan_seconds, last_started = asyncio.get_running_loop(), 0.0, 0.0
        while True:
            await asyncio.sleep(max(self._engine.settings.poll_seconds, scan_seconds / POLLING_SHARE))
            started = monotonic()
            scan_seconds = await loop.run_in_executor(self._thread, self._sync)
            self._settled_at, last_started = last_started, started  # a change is acted on when it is seen twice

    def _sync(self) -> float:
        """Returns what a look at the files costs, or 0 when this one also loaded something."""
        repository = self._engine.repository
        before, started = repository.deployments, thread_time()
        self._attempt(repository.sync)
        self._attempt(self._also_refresh)
        if repository.deployments is before:
            return thread_time() - started
        repository.log_changes(before)
        del before
        release_free_memory()
        return 0

    async def _publish(self) -> None:
        while self._snapshots.is_shared:
            self._attempt(self.publish)
            await asyncio.sleep(PUBLISH_SECONDS)

    def publish(self) -> None:
        self._snapshots.publish(self._note())

    def _attempt(self, chore: Callable[[], None]) -> None:
        """A chore that fails changes nothing, and is logged once rather than on every try."""
        complaint = None
        try:
            chore()
        except (SetupError, OSError) as error:
            complaint = str(error)
            if complaint != self._complaints.get(chore):
                log.error("%s", complaint)
        self._complaints[chore] = complaint

    def _note(self) -> Note:
        tracker, catalogue = self._engine.tracker, self._engine.catalogue
        loaded = catalogue.loaded()
        return {
            "written_at": monotonic(),
            "settled_at": self._settled_at,
            "counts": tracker.metrics.snapshot() | {"models": {each.key: each.metrics.snapshot() for each in loaded}},
            "last_used": {each.key: each.last_used for each in loaded},
            "now": {
                "workers": 1,
                "buffered_bytes": tracker.budget.held,
                "failures": sum(len(deployment.failures) for deployment in catalogue.deployments.values()),
                "loaded": {f"{each.key}/{each.model.session.provider}": 1 for each in loaded},
                "waiting": {each.key: each.batcher.waiting for each in loaded},
            },
        }
