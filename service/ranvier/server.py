"""`ranvier serve`: binds the port, forks the workers, replaces any that dies or hangs, and owns the exit code.

On Linux the workers are forked after the imports, so they share that memory and a replacement starts at once.
"""

import logging
import multiprocessing
import resource
import signal
import socket
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ranvier.errors import SetupError
from ranvier.isolation import Isolator
from ranvier.monitoring.logs import configure_logging
from ranvier.runtime.hardware import choose_hardware
from ranvier.settings import Settings, gpu_count
from ranvier.system import SPREADS_CONNECTIONS, START_METHOD
from ranvier.transport.listener import bind, tls_context
from ranvier.worker import STOP_SIGNALS, run_worker

log = logging.getLogger(__name__)

CUDA_START_SECONDS = 120
RESTART_SECONDS = 1  # between two starts of one worker, so that one that cannot start does not spin


def serve(settings: Settings) -> None:
    """Returns after a clean shutdown; raises SetupError when it cannot start."""
    configure_logging(settings)
    tls_context(settings)
    _allow_many_connections()
    settings = _with_usable_device(settings)
    with ExitStack() as stack:
        if settings.grpc_port:
            bind(settings.host, settings.grpc_port).close()
        listeners = _listen(settings.host, settings.port, settings.worker_count)
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ranvier-")))
        _Supervisor(settings, listeners, folder).run()


def _with_usable_device(settings: Settings) -> Settings:
    """The number of workers depends on it. It is tried in another process, since CUDA does not survive a fork."""
    if settings.device != "auto" or not gpu_count():
        return settings
    with closing(Isolator()) as isolator:
        try:
            why_not = isolator.call(CUDA_START_SECONDS, choose_hardware, settings).why_not_cuda
        except SetupError as error:
            why_not = str(error)
    if why_not:
        log.info("not using CUDA: %s", why_not)
    return settings.model_copy(update={"device": "cpu"}) if why_not else settings


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is less than one full queue."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def _listen(host: str, port: int, count: int) -> list[socket.socket]:
    """A socket for each worker where the kernel will spread connections evenly over them."""
    alone = bind(host, port)  # fails if anyone else has the port
    if count == 1 or not SPREADS_CONNECTIONS:
        return [alone, *(alone.dup() for _ in range(count - 1))]
    alone.close()
    return [bind(host, port, is_shared=True) for _ in range(count)]


@dataclass
class _Worker:
    process: BaseProcess
    reports: Connection
    started: float
    pulse: Any  # a number in shared memory; 0 until it has loaded its models
    last_pulse: int = 0
    silent_seconds: int = 0

    def count_silence(self) -> int:
        """Called each second. Counted, and not timed, so that a paused machine does not look like a stuck worker."""
        last, self.last_pulse = self.last_pulse, self.pulse.value
        self.silent_seconds = self.silent_seconds + 1 if last and last == self.last_pulse else 0
        return self.silent_seconds

    def failure(self) -> str | None:
        """Waits for its report: None once it serves."""
        try:
            failure: str | None = self.reports.recv()
        except EOFError:
            self.process.join()
            return f"a worker ended with code {self.process.exitcode}"
        return failure


class _Supervisor:
    """It keeps the sockets open, so connections wait for a worker's replacement instead of being refused."""

    def __init__(self, settings: Settings, listeners: list[socket.socket], folder: Path) -> None:
        self._settings, self._listeners, self._folder = settings, listeners, folder
        self._workers: list[_Worker] = []
        self._is_stopping = False

    def run(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)
        try:
            self._workers += map(self._start, range(len(self._listeners)))
            for worker in self._workers:
                if (failure := worker.failure()) and not self._is_stopping:
                    raise SetupError(failure)
            self._announce()
            while not self._is_stopping:
                self._watch(self._workers)
                self._replace_dead()
        finally:
            self._stop()
            while alive := [worker for worker in self._workers if worker.process.is_alive()]:
                self._watch(alive)

    def _watch(self, workers: list[_Worker]) -> None:
        """Waits a second, or until one ends."""
        if not wait([worker.process.sentinel for worker in workers], timeout=1):
            for worker in workers:
                if (seconds := worker.count_silence()) >= self._settings.unresponsive_seconds:
                    log.error("killing worker %d: it has not responded for %d s", self._workers.index(worker), seconds)
                    worker.process.kill()

    def _announce(self) -> None:
        settings = self._settings
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        grpc = f", gRPC on port {settings.grpc_port}" if settings.grpc_port else ""
        scheme = "https" if settings.tls_certificate else "http"
        log.info("ready at %s://%s:%d%s; workers: %d", scheme, host, settings.port, grpc, len(self._workers))

    def _start(self, index: int) -> _Worker:
        context: Any = multiprocessing.get_context(START_METHOD)
        reports, reporter = context.Pipe(duplex=False)
        pulse = context.RawValue("Q")
        process = context.Process(
            target=run_worker, args=(self._settings, index, self._listeners, self._folder, reporter, pulse)
        )
        process.start()
        reporter.close()
        return _Worker(process, reports, time.monotonic(), pulse)

    def _replace_dead(self) -> None:
        for index, worker in enumerate(self._workers):
            if not worker.process.is_alive() and not self._is_stopping:
                reason = worker.failure() or f"it ended with code {worker.process.exitcode}"
                log.error("replacing worker %d: %s", index, reason)
                time.sleep(max(0, worker.started + RESTART_SECONDS - time.monotonic()))
                self._workers[index] = worker if self._is_stopping else self._start(index)

    def _stop(self, *_: object) -> None:
        self._is_stopping = True
        for listener in self._listeners:
            listener.close()
        for worker in self._workers:
            worker.process.terminate()
