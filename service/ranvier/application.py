"""One worker's parts, wired together. Both launchers start and stop it through the BentoML service."""

import asyncio
import logging
from contextlib import AsyncExitStack
from pathlib import Path

from ranvier.api.gateway import Gateway
from ranvier.engine.core import Engine
from ranvier.engine.snapshots import WorkerSnapshots
from ranvier.memory import release_free_memory, tune_for_serving
from ranvier.monitoring.logs import configure_logging, log_visit
from ranvier.settings import Settings

log = logging.getLogger(__name__)


class Application:
    def __init__(self, settings: Settings, worker: int, shared_folder: Path | None) -> None:
        """Loads the models, or raises SetupError."""
        configure_logging(settings, worker)
        self.settings, self.engine = settings, Engine(settings, worker)
        self.gateway = Gateway(self.engine, WorkerSnapshots(shared_folder))
        self.engine.load()
        self._running = AsyncExitStack()
        hardware = self.engine.hardware
        if worker == 0:
            log.info(
                "running on %s%s", hardware.provider, f": {hardware.why_not_cuda}" if hardware.why_not_cuda else ""
            )

    async def start(self) -> None:
        settings, running, observers = self.settings, self._running, self.engine.ledger.observers
        if settings.access_log:
            observers.append(log_visit)
        if settings.traces:  # like gRPC, imported only when it is wanted: it is slow to load, and starts threads
            from ranvier.monitoring.traces import Traces

            traces = Traces()
            observers.append(traces.record)
            running.callback(traces.close)
        running.callback(asyncio.create_task(self.gateway.watcher.run()).cancel)
        if settings.grpc_port:
            from ranvier.transport.grpc_server import start_grpc

            running.push_async_callback((await start_grpc(self.gateway)).stop, settings.deadline_seconds)
        tune_for_serving()
        release_free_memory()

    async def stop(self) -> None:
        await self._running.aclose()
