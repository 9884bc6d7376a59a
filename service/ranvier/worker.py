"""One serving process: uvicorn, with the lane as its protocol and a drain that loses no request."""

import asyncio
import contextlib
import os
import signal
import socket
import ssl
from collections.abc import Iterator
from functools import partial
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path

import uvicorn

from ranvier.application import Application
from ranvier.bento import service
from ranvier.errors import SetupError
from ranvier.settings import Settings
from ranvier.transport.lane import lane_for
from ranvier.transport.listener import HANDSHAKE_SECONDS, ignore_new_connections

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
BACKLOG = 4096
IDLE_SECONDS = 75  # longer than load balancers keep their connections, so that it is they who close


def run_worker(
    settings: Settings, index: int, listener: socket.socket, shared_folder: Path | None, supervisor: Connection
) -> None:
    """Tells the supervisor None once it serves, or else why it cannot."""
    try:
        server = _Server(Application(settings, index, shared_folder), supervisor)
    except SetupError as error:
        supervisor.send(str(error))
        return
    server.run([listener])


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except OSError as error:
        raise SetupError(f"cannot use tls_certificate and tls_key; expected a matching PEM pair: {error}") from None
    return context


class _Server(uvicorn.Server):
    def __init__(self, application: Application, supervisor: Connection) -> None:
        self._gateway, self._supervisor = application.gateway, supervisor
        self._lane, tls = lane_for(application.gateway), tls_context(application.settings)
        self._adopting: set[asyncio.Task[None]] = set()
        config = uvicorn.Config(
            service.asgi_for(application),
            http=self._lane,  # type: ignore[arg-type]
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=round(application.settings.deadline_seconds) + 5,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again at the end, and so never exit with 0."""
        for number in STOP_SIGNALS:
            signal.signal(number, self.handle_exit)
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._listener = (sockets or [])[0]
        with contextlib.suppress(OSError):
            self._supervisor.send(None)

    async def on_tick(self, counter: int) -> bool:
        self._accept_queued()  # the loop accepts only one a turn, which under load would leave a burst waiting
        return await super().on_tick(counter) or os.getppid() != _supervisor_id()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Fails readiness, and answers with `connection: close` while load balancers catch up."""
        self._gateway.is_draining = self.server_state.lame_duck = True
        for connection in list(self.server_state.connections):
            connection.retire(within=0)
        await asyncio.sleep(self._gateway.settings.drain_seconds)
        ignore_new_connections(self._listener)
        await asyncio.sleep(HANDSHAKE_SECONDS)
        self._accept_queued()  # closing the socket would reset them
        self.servers[0].close()
        await asyncio.gather(*self._adopting, return_exceptions=True)
        await super().shutdown(sockets)

    def _accept_queued(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                adoption = asyncio.create_task(self._adopt(self._listener.accept()[0]))
                self._adopting.add(adoption)
                adoption.add_done_callback(self._adopting.discard)

    async def _adopt(self, connection: socket.socket) -> None:
        lane = partial(self._lane, config=self.config, server_state=self.server_state, app_state=self.lifespan.state)
        with contextlib.suppress(OSError):  # a failed TLS handshake, or a caller that has left
            await asyncio.get_running_loop().connect_accepted_socket(lane, connection, ssl=self.config.ssl)


def _supervisor_id() -> int | None:
    parent = parent_process()
    return parent.pid if parent else None
