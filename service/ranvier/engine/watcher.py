"""Polls the repository, and keeps this worker in step with the others."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from time import monotonic, thread_time
from typing import Any

from ranvier.engine.chores import repeat
from ranvier.engine.core import Engine
from ranvier.engine.served import Served
from ranvier.engine.snapshots import Note, WorkerSnapshots
from ranvier.engine.supervision import Supervision
from ranvier.engine.traffic import DIGEST_SECONDS
from ranvier.errors import DeadlinePassed
from ranvier.monitoring import drift
from ranvier.monitoring.metrics import Snapshot, add
from ranvier.system import release_free_memory

PUBLISH_SECONDS = 0.2
LONE_PUBLISH_SECONDS = 5  # a lone worker writes only for the one that may replace it
TRIAL_IDLE_SECONDS = 5  # new models tend to come several at a time
IDLE_SECONDS = 1  # after which what large requests have left in the heap is given back
BUSY_SECONDS = 0.05  # since the last request
POLLING_SHARE = 0.02  # of one core, however many models there are


class Watcher:
    def __init__(self, engine: Engine, snapshots: WorkerSnapshots) -> None:
        self._engine, self._snapshots = engine, snapshots
        self._thread = ThreadPoolExecutor(1, "ranvier-watch")
        self._synced_at, self._behind = 0.0, set[str]()  # all other models matched their files at that time
        self._supervision = Supervision(engine)
        self._retries, self._changes_seen = snapshots.retries(), 0

    async def run(self) -> None:
        settings = self._engine.settings
        publish_seconds = LONE_PUBLISH_SECONDS if settings.worker_count == 1 else PUBLISH_SECONDS
        await asyncio.gather(
            repeat(self._poll, settings.poll_seconds),
            repeat(self._publish, publish_seconds),
            repeat(self._digest, DIGEST_SECONDS),
        )

    async def settle(self, model: str, *, retry: bool = False) -> None:
        """Returns once every worker has acted on that model's files as they are now."""
        if retry:
            self._snapshots.ask_for_retry(model)
        now, patience = monotonic(), self._engine.settings.deadline_seconds

        def has_acted(note: Note) -> bool:
            return bool(note["synced_at"] >= now) and model not in note["behind"]

        while monotonic() < now + patience and not has_acted(self._progress()):
            await asyncio.sleep(0.02)
        others = await self._snapshots.others(has_acted, now + patience - monotonic())
        if not all(map(has_acted, [self._progress(), *(note for note in others if note["is_alive"])])):
            raise DeadlinePassed(f"a worker has not yet acted on the files of '{model[:100]}'")

    async def snapshot(self) -> Snapshot:
        """The metrics of all workers, with every request that was answered before this call."""
        now = monotonic()
        others = await self._snapshots.others(lambda note: note["written_at"] >= now, patience=2)
        own = self._note()
        with suppress(OSError):  # what has been reported must outlive this worker, or a counter would fall
            self._snapshots.publish(own)
        total: Snapshot = reduce(add, [note["counts"] for note in others], own["counts"])
        total["models"] = {key: total["models"][key] for key in own["counts"]["models"]}
        total["now"] = reduce(add, [note["now"] for note in others if note["is_alive"]], own["now"])
        total["verdicts"] = {
            f"{name}/{version}": verdict.model_dump()
            for name, deployment in self._engine.catalogue.deployments.items()
            for version, verdict in deployment.verdicts.items()
            if all(int(version) >= int(main.model.version) for main in deployment.live_versions[:1])  # not superseded
        }
        total["last_used"] = {key: max(n["last_used"].get(key, 0) for n in (own, *others)) for key in total["models"]}
        return total

    async def drift(self, served: Served) -> dict[str, Any]:
        await asyncio.to_thread(served.traffic.digest)
        return drift.report((await self.snapshot())["now"]["drift"].get(served.key, {}))

    async def _digest(self) -> None:
        loaded = self._engine.catalogue.loaded()
        is_busy = any(served.last_used > monotonic() - BUSY_SECONDS for served in loaded)
        for served in loaded:
            if served.traffic.has_waiting:
                await asyncio.to_thread(served.traffic.digest_some, is_busy=is_busy)

    async def _poll(self) -> float:
        started = monotonic()
        behind, scan_seconds = await asyncio.get_running_loop().run_in_executor(self._thread, self._sync)
        self._synced_at, self._behind = started, behind
        return scan_seconds / POLLING_SHARE

    def _sync(self) -> tuple[set[str], float]:
        """The models that are behind their files, and what a look at the files costs."""
        repository, retries = self._engine.repository, self._snapshots.retries()
        for model, _ in retries.items() - self._retries.items():
            repository.retry(model)
        self._retries, started = retries, thread_time()
        self._supervision.look()
        behind, scan_seconds = repository.sync(), thread_time() - started
        for served in (loaded := self._engine.catalogue.loaded()):
            served.model.session.release_memory()
        self._engine.isolator.rest(after_seconds=TRIAL_IDLE_SECONDS)
        is_idle = all(served.last_used < monotonic() - IDLE_SECONDS for served in loaded)
        if not repository.is_changing and (is_idle or self._changes_seen != repository.changes_made):
            self._changes_seen = repository.changes_made
            release_free_memory()
        return behind, scan_seconds

    def _publish(self) -> None:
        self._snapshots.publish(self._note())

    def _progress(self) -> Note:
        return {"synced_at": self._synced_at, "behind": list(self._behind)}

    def _note(self) -> Note:
        tracker, catalogue = self._engine.tracker, self._engine.catalogue
        loaded = catalogue.loaded()
        live = [served for each in catalogue.deployments.values() for served in each.live_versions]
        return {
            "written_at": monotonic(),
            **self._progress(),
            "counts": tracker.metrics.snapshot() | {"models": {each.key: each.metrics.snapshot() for each in loaded}},
            "last_used": {each.key: each.last_used for each in loaded},
            "now": {
                "workers": 1,
                "buffered_bytes": tracker.budget.held,
                "failures": sum(len(each.failures) for each in catalogue.deployments.values()) + len(catalogue.faults),
                "loaded": {f"{each.key}/{each.model.session.provider}": 1 for each in loaded},
                "drift": {each.key: each.traffic.counts for each in live if each.traffic.counts},
                "waiting": {each.key: each.batcher.waiting for each in loaded},
            },
        }
