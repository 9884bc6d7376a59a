"""A listening socket that accepts bursts promptly, and stops without resetting any connection."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Callable

from ranvier.errors import SetupError
from ranvier.settings import Settings
from ranvier.system import drop_new_connections

BACKLOG = 4096
SWEEP_SECONDS = 0.1
HANDSHAKE_SECONDS = 0.05  # at shutdown, for those that have already begun


def bind(host: str, port: int, *, is_shared: bool = False) -> socket.socket:
    """The kernel spreads connections evenly over the sockets that share a port."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=is_shared)
    except OSError as error:
        raise SetupError(f"cannot listen on {host} port {port}: {str(error.strerror).split(' (')[0]}") from None


def tls_context(settings: Settings, protocol: str = "http/1.1") -> ssl.SSLContext | None:
    if settings.tls_certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols([protocol])
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except OSError as error:
        raise SetupError(f"cannot use tls_certificate and tls_key; expected a matching PEM pair: {error}") from None
    return context


class Listener:
    def __init__(
        self, bound: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        self._socket, self._protocol, self._tls = bound, protocol, tls
        self._adopting: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(self._protocol, sock=self._socket, ssl=self._tls, backlog=BACKLOG)
        self._sweeping = asyncio.create_task(self._sweep_often())

    async def stop(self) -> None:
        """Closing resets what is still in the socket's queue, and under load something always arrives just before.

        So new SYNs are dropped first. Their callers try again, and are then cleanly refused.
        """
        drop_new_connections(self._socket)
        await asyncio.sleep(HANDSHAKE_SECONDS)
        self._sweep()
        self._sweeping.cancel()
        self._server.close()
        await asyncio.gather(*self._adopting)

    async def _sweep_often(self) -> None:
        """The loop accepts only one connection a turn, which under load would leave a burst waiting."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self._sweep()

    def _sweep(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                adoption = asyncio.create_task(self._adopt(self._socket.accept()[0]))
                self._adopting.add(adoption)
                adoption.add_done_callback(self._adopting.discard)

    async def _adopt(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):  # a failed TLS handshake, or a caller that has left
            await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection, ssl=self._tls)
