"""One worker's parts, wired together. Both launchers start and stop it through the BentoML service."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path

from starlette.types import ASGIApp

from ranvier.api.grpc.methods import grpc_methods
from ranvier.api.grpc.router import GrpcRouter
from ranvier.api.http.asgi import asgi_route
from ranvier.api.http.router import Router
from ranvier.api.inference.rest import inference_routes
from ranvier.api.keys import Keys
from ranvier.api.methods.routes import method_routes
from ranvier.api.operations.models import admin_routes, model_routes
from ranvier.api.operations.service import service_routes
from ranvier.api.tasks.openai import openai_route
from ranvier.api.tasks.routes import task_routes
from ranvier.engine.admin import Admin
from ranvier.engine.chores import repeat
from ranvier.engine.core import Engine
from ranvier.engine.snapshots import WorkerSnapshots
from ranvier.engine.watcher import Watcher
from ranvier.errors import SetupError
from ranvier.memory import tune_for_serving
from ranvier.monitoring.logs import configure_logging, log_as_json, log_as_text
from ranvier.settings import Settings
from ranvier.system import release_free_memory
from ranvier.transport.connection import Connections
from ranvier.transport.grpc import GrpcConnection
from ranvier.transport.listener import Listener, bind, tls_context

log = logging.getLogger(__name__)


def check_can_start(settings: Settings) -> None:
    """Raises the SetupError that a worker would."""
    Engine(settings).load()
    Keys(settings).refresh()
    tls_context(settings)
    if settings.grpc_port:
        bind(settings.host, settings.grpc_port).close()


class Application:
    def __init__(self, settings: Settings, worker: int, shared_folder: Path | None, bentoml_app: ASGIApp) -> None:
        """Loads the models, or raises SetupError."""
        configure_logging(settings, worker)
        keys, snapshots = Keys(settings), WorkerSnapshots(shared_folder)
        engine = Engine(settings, worker, snapshots)
        watcher, is_restart = Watcher(engine, snapshots), snapshots.has_served()
        admin = Admin(engine.catalogue, watcher)
        tasks = task_routes(engine)
        routes = [*tasks, *method_routes(engine, tasks), *inference_routes(engine), *model_routes(engine, watcher)]
        routes.append(openai_route(engine))
        routes += admin_routes(engine, admin) if settings.admin_key else []
        routes.append(asgi_route(engine, bentoml_app, "/schema.json"))
        self.settings, self.engine, self._watcher, self._keys = settings, engine, watcher, keys
        self.router = Router(engine, keys, routes + service_routes(engine, watcher, routes))
        self.grpc_router = GrpcRouter(engine, keys, grpc_methods(engine, watcher, admin))
        self.connections = Connections(engine)
        self._listeners: list[Listener] = []
        self._running = AsyncExitStack()
        engine.load(is_restart=is_restart)
        with suppress(SetupError) if is_restart else nullcontext():
            keys.refresh()
        if worker == 0:
            why = f": {engine.hardware.why_not_cuda}" if engine.hardware.why_not_cuda else ""
            log.info("running on %s%s", engine.hardware.provider, why)

    async def start(self) -> None:
        settings, running, observers = self.settings, self._running, self.engine.tracker.observers
        if settings.access_log:
            observers.append(log_as_json if settings.log_format == "json" else log_as_text)
        if settings.traces:  # imported only when it is wanted: it is slow to load, and starts threads
            from ranvier.monitoring.traces import Traces

            traces = Traces(has_tls=bool(settings.tls_certificate))
            observers.append(traces.record)
            running.callback(traces.close)
        chores = [self._watcher.run(), repeat(self.connections.tick, self.connections.tick_seconds)]
        if settings.api_keys_file:
            chores.append(repeat(partial(asyncio.to_thread, self._keys.refresh), settings.poll_seconds))
        for chore in chores:
            running.callback(asyncio.create_task(chore).cancel)
        if settings.grpc_port:
            bound = bind(settings.host, settings.grpc_port, is_shared=True)
            await self.listen(bound, partial(GrpcConnection, self.connections, self.grpc_router), "h2")
        tune_for_serving()
        release_free_memory()

    async def listen(self, bound: socket.socket, connection: Callable[[], asyncio.Protocol], protocol: str) -> None:
        self._listeners.append(listener := Listener(bound, connection, tls_context(self.settings, protocol)))
        await listener.start()

    async def stop(self) -> None:
        """Stops listening, and finishes every request that it has accepted."""
        self.engine.is_draining = self.engine.judge.is_closed = True
        self.engine.isolator.close()
        while self._listeners:
            await self._listeners.pop().stop()
        await self.connections.close()
        await self._running.aclose()
