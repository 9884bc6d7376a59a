"""The one way from a group of requests to their answers: route, admit, read, run, write, send."""

import asyncio
import os
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ranvier.engine.attempt import attempt_all
from ranvier.engine.budget import MemoryBudget
from ranvier.engine.call import Call, CallTracker, Group
from ranvier.engine.catalogue import Catalogue
from ranvier.engine.codings import answer, expand
from ranvier.engine.offload import Offloader
from ranvier.engine.rollout.judge import WorkersJudge
from ranvier.engine.served import Served
from ranvier.engine.snapshots import WorkerSnapshots
from ranvier.engine.trial import load_after_trial
from ranvier.engine.work import Codec
from ranvier.errors import RanvierError, SetupError, Unavailable
from ranvier.isolation import Isolator
from ranvier.runtime.hardware import choose_hardware
from ranvier.runtime.layout import find_sources
from ranvier.runtime.model import ModelFiles
from ranvier.runtime.repository import Repository
from ranvier.runtime.turn import Turn
from ranvier.settings import Settings

MOST_RUNNING_MODELS = 32  # each model runs on one thread at a time, so a slow one starves no other


class Engine:
    def __init__(self, settings: Settings, worker: int = 0, shared: WorkerSnapshots | None = None) -> None:
        self.settings, self.hardware = settings, choose_hardware(settings, worker, settings.max_run_bytes)
        self.turn, self.offloader, self.budget = Turn(), Offloader(), MemoryBudget(settings.max_buffered_bytes)
        self.tracker, self.is_draining = CallTracker(settings, self.budget), False
        self._threads, self.isolator = ThreadPoolExecutor(MOST_RUNNING_MODELS, "ranvier-run"), Isolator()
        self.judge = WorkersJudge(settings, shared or WorkerSnapshots(None))
        self.repository = Repository(
            settings.models, settings.keep_versions, self._load_version, settings.model_name, self.judge
        )
        self.catalogue = Catalogue(self.repository)
        self.expand = partial(expand, self.offloader, settings.max_body_bytes)
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds only weak references

    @property
    def is_ready(self) -> bool:
        return self.why_not_ready() is None

    def why_not_ready(self) -> str | None:
        if self.is_draining:
            return "the server is shutting down"
        for name, deployment in self.catalogue.deployments.items() if self.settings.strict_readiness else ():
            if deployment.routing.loaded and not deployment.live_versions:
                return f"model '{name}' is not ready"
        return None if self.catalogue.loaded() else "no model is loaded"

    def load(self, *, is_restart: bool = False) -> None:
        """A worker that replaces another starts whatever the files are like, and goes on watching them."""
        if not is_restart:
            find_sources(self.settings.models)
        self.repository.load_all()
        self.isolator.rest()
        if not is_restart:
            self._check_can_serve()
        self.repository.start_logging()

    def _load_version(self, files: ModelFiles) -> Served:
        model = load_after_trial(self.isolator, self.settings, self.hardware, files)
        return Served(model, self.settings, self.turn, self._threads)

    def _check_can_serve(self) -> None:
        """Fails when nothing can be served, or when a file that was asked for by name cannot."""
        deployments = self.repository.deployments
        named = {Path(os.path.abspath(path)) for path in self.settings.models if path.is_file()}
        broken = [(name, deployment.failures) for name, deployment in deployments.items() if not deployment.versions]
        for name, failures in broken:
            if failures and (deployments[name].source.path in named or len(broken) == len(deployments)):
                raise SetupError(f"cannot serve {name}: {next(iter(failures.values()))}")
        if not deployments:
            for path, fault in self.repository.faults.items():
                raise SetupError(f"cannot serve {path}: {fault}")
            places = ", ".join(map(str, self.settings.models))
            raise SetupError(f"no model to serve in {places}; expected NAME.onnx or NAME/VERSION/model.onnx")

    def serve(self, codec: Codec, name: str, version: str | None, calls: list[Any]) -> None:
        """Answers calls to one model."""
        try:
            shares = self.catalogue.route(name, version, codec.task, calls)
        except RanvierError as error:
            Group(calls).fail(error)
            return
        for share in shares:
            served = share.served
            if admitted := self.admit(served, share.calls):
                seconds_for, read = partial(codec.reading_seconds, served), partial(codec.read, served)
                self.offloader.read(admitted, seconds_for, read, partial(attempt_all, self.offloader, share))

    def answer_with(self, call: Call, reply: Awaitable[bytes]) -> None:
        """Answers a call that runs no model."""

        async def send() -> None:
            try:
                answer(self.offloader, Group([call]), [await reply])
            except Exception as error:
                call.fail(error)

        call.watch_deadline()
        self._tasks.add(task := asyncio.create_task(send()))
        task.add_done_callback(self._tasks.discard)

    def admit(self, served: Served, calls: list[Any]) -> list[Any]:
        """The calls that there is room for. It comes before reading, so that refusing the rest costs little."""
        for call in calls:
            call.served = served
        room = 0
        try:
            self.budget.take(0)
            if (room := served.batcher.room(len(calls))) < len(calls):
                raise Unavailable(f"model '{served.model.name}' has a full queue; try again shortly")
        except Unavailable as error:
            Group(calls[room:]).fail(error)
        return calls[:room]
