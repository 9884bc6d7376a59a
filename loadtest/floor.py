"""The least that a server in Python can do: read a request's bytes, run the model, and write the output's.

It parses, checks and counts nothing, and must be told the size of a request. So it is no peer, but shows how much
of bare ONNX Runtime's rate is left once the kernel has moved the bytes.
"""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from loadtest.drivers import SERVER_CORE, pinned_to


class Floor:
    def __init__(self, session: Any, request_bytes: int, rows: int, batch_rows: int) -> None:
        requests = np.zeros((batch_rows // rows, request_bytes), np.uint8)
        self._session, self._buffers = session, [request.data for request in requests]
        (given,), self._output = session.get_inputs(), session.get_outputs()[0].name
        self._input, self._width = given.name, given.shape[1]
        self._rows = requests[:, -4 * self._width * rows :].view(np.float32)

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Gives its port."""
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            stopping = threading.Event()
            thread = threading.Thread(target=self._serve, args=(listener, stopping))
            thread.start()
            try:
                yield listener.getsockname()[1]
            finally:
                stopping.set()
                thread.join()

    def _serve(self, listener: socket.socket, stopping: threading.Event) -> None:
        connections: dict[int, socket.socket] = {}
        callers: list[socket.socket] = []
        with pinned_to(SERVER_CORE), select.epoll() as poll, ExitStack() as opened:
            poll.register(listener, select.EPOLLIN)
            while not stopping.is_set():
                for number, _ in poll.poll(0.05):
                    if (connection := connections.get(number)) is None:
                        connection = opened.enter_context(listener.accept()[0])
                        connections[connection.fileno()] = connection
                        poll.register(connection, select.EPOLLIN)
                    elif _fill(self._buffers[len(callers)], connection):
                        callers.append(connection)
                        if len(callers) == len(self._buffers):
                            self._answer(callers)
                    else:
                        poll.unregister(number)
                if callers:
                    self._answer(callers)

    def _answer(self, callers: list[socket.socket]) -> None:
        rows = self._rows[: len(callers)].reshape(-1, self._width)
        (outputs,) = self._session.run([self._output], {self._input: rows})
        head = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % (outputs.nbytes // len(callers))
        with suppress(OSError):  # the trial is over
            for caller, output in zip(callers, outputs.reshape(len(callers), -1), strict=True):
                caller.send(head + output.tobytes())
        callers.clear()


def _fill(buffer: memoryview, connection: socket.socket) -> bool:
    try:
        return connection.recv_into(buffer, 0, socket.MSG_WAITALL) == len(buffer)
    except OSError:
        return False
