"""How the service fits into BentoML's processes, through the hooks that they offer."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bentoml
import uvicorn.config
from bentoml.container import BentoMLContainer  # type: ignore[attr-defined]
from starlette.applications import Starlette
from uvicorn.server import HANDLED_SIGNALS, ServerState

from ranvier.application import Application, check_can_start
from ranvier.errors import SetupError
from ranvier.isolation import Isolator
from ranvier.settings import Settings, load_settings
from ranvier.transport.http import HttpConnection

LONGEST_START_SECONDS = 86_400  # each model's trial has a limit of its own


class RanvierService(bentoml.Service[Any]):  # type: ignore[misc]
    """Puts our routes in front of BentoML's middleware, which costs many times what a small model does."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if "BENTOML_CONTAINERIZED" in os.environ:
            os.environ.setdefault("RANVIER_HOST", "0.0.0.0")
        self.config["http"] = {"host": os.environ.get("RANVIER_HOST") or Settings.model_fields["host"].default}
        BentoMLContainer.remote_runner_mapping.get().pop(self.name, None)  # see `all_services`

    def all_services(self, exclude_urls: bool = False) -> dict[str, Any]:
        """BentoML starts a process for each that it lists with `exclude_urls`, and would send that process pickles.

        Left out, we run inside the service that depends on us, which is also the quicker.
        """
        return {} if exclude_urls else {self.name: self}

    def __call__(self) -> Any:
        """BentoML's own `to_sync` needs an event loop in the calling thread, which a service's threads lack."""
        instance = super().__call__()
        instance.to_sync = SimpleNamespace(**{name: partial(_wait_for, getattr(instance, name)) for name in self.apis})
        return instance

    def to_asgi(self, is_main: bool = True) -> Starlette:
        """`bentoml serve` calls this just before it starts uvicorn, whose default protocol becomes ours."""
        worker = bentoml.server_context.worker_index  # None in a test client
        shared_folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")  # BentoML makes one for each server
        settings = load_settings(workers=self.config.get("workers", 1))
        application, app = self.assemble(settings, (worker or 1) - 1, Path(shared_folder) if shared_folder else None)
        if worker:
            uvicorn.config.HTTP_PROTOCOLS["auto"] = partial(_UnderUvicorn, application)  # type: ignore[assignment]
            app.router.lifespan_context = partial(_supervised, application, app.router.lifespan_context)
        return app

    def assemble(self, settings: Settings, worker: int, shared_folder: Path | None) -> tuple[Application, Starlette]:
        """BentoML's app answers its own routes, and its lifespan starts and stops the application."""
        app = super().to_asgi()  # as the main service, since any other would read pickles
        application = self.context.state["application"] = Application(settings, worker, shared_folder, app)
        return application, app


def check_before_workers_start() -> None:
    """BentoML would restart a worker that cannot start for ever. Apart, so that its supervisor keeps no model."""
    try:
        with closing(Isolator()) as isolator:
            isolator.call(LONGEST_START_SECONDS, check_can_start, load_settings())
    except SetupError as error:
        sys.exit(f"ranvier: {error}")


def _wait_for(method: Callable[..., Coroutine[Any, Any, Any]], *arguments: Any, **named: Any) -> Any:
    return asyncio.run(method(*arguments, **named))


@asynccontextmanager
async def _supervised(application: Application, lifespan: Any, app: Starlette) -> AsyncIterator[None]:
    """What `ranvier serve` does for its workers: a drain before the stop, and an end to one that is stuck."""
    settings, loop = application.settings, asyncio.get_running_loop()

    def drain(stop: Any, number: int, frame: object) -> None:
        application.engine.is_draining = True
        loop.call_soon_threadsafe(loop.call_later, settings.drain_seconds, stop, number, frame)

    def beat() -> None:
        signal.alarm(settings.unresponsive_seconds + 1)  # with no handler it ends the process, whoever holds the GIL
        loop.call_later(1, beat)

    async with lifespan(app):
        for number in HANDLED_SIGNALS:
            signal.signal(number, partial(drain, signal.getsignal(number)))
        beat()
        yield


class _UnderUvicorn(HttpConnection):
    """uvicorn tells the connections in its own list when it stops, and waits until that list is empty."""

    def __init__(self, application: Application, server_state: ServerState, **_: Any) -> None:
        super().__init__(application.connections, application.router)
        self._listed: set[Any] = server_state.connections

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._listed.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._listed.discard(self)

    def shutdown(self) -> None:
        self.close_if_idle()
