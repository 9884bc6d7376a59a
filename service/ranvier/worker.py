"""One serving process of `ranvier serve`, with a drain that loses no request."""

import asyncio
import contextlib
import os
import signal
import socket
from functools import partial
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import uvloop
from starlette.applications import Starlette

from ranvier.application import Application
from ranvier.bento import service
from ranvier.errors import SetupError
from ranvier.settings import Settings
from ranvier.transport.http import HttpConnection

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
TICK_SECONDS = 0.1


def run_worker(
    settings: Settings,
    index: int,
    listeners: list[socket.socket],
    shared_folder: Path,
    supervisor: Connection,
    pulse: Any,
) -> None:
    """Tells the supervisor None once it serves, or else why it cannot. Its loop then keeps raising `pulse.value`."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    listener = listeners.pop(index)
    for other in listeners:
        other.close()
    try:
        application, bentoml_app = service.assemble(settings, index, shared_folder)
    except SetupError as error:
        supervisor.send(str(error))
        return
    uvloop.run(_serve(application, bentoml_app, listener, supervisor, pulse))


async def _serve(
    application: Application, bentoml_app: Starlette, bound: socket.socket, supervisor: Connection, pulse: Any
) -> None:
    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        signals.append(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL if signal.SIGINT in signals else stop)  # a second Ctrl-C ends it

    def beat() -> None:
        pulse.value += 1
        asyncio.get_running_loop().call_later(TICK_SECONDS, beat)

    beat()
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    async with bentoml_app.router.lifespan_context(bentoml_app):
        await application.listen(
            bound, partial(HttpConnection, application.connections, application.router), "http/1.1"
        )
        with contextlib.suppress(OSError):
            supervisor.send(None)
        while not signals and os.getppid() == _supervisor_id():
            await asyncio.sleep(TICK_SECONDS)
        application.engine.is_draining = True  # readiness fails and replies say `connection: close`
        await asyncio.sleep(application.settings.drain_seconds)  # for load balancers to notice
        await application.stop()


def _supervisor_id() -> int | None:
    parent = parent_process()
    return parent.pid if parent else None
