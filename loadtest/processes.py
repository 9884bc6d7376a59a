"""Starts a server on a free loopback port, and stops it again. The tests use this too."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import psutil

ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.executable).parent


def free_port() -> int:
    """From below the range that outgoing connections use, so that none takes it before the server does."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 20_000
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Process:
    def __init__(
        self, command: Sequence[object], port: int, environment: Mapping[str, object] = {}, cwd: Path = ROOT
    ) -> None:
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RANVIER_")}
        private = {"BENTOML_HOME": self._folder.name, "BENTOML_DO_NOT_TRACK": "true", "ORT_DISABLE_TELEMETRY": "1"}
        self.started = time.monotonic()
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=inherited | private | {name: str(value) for name, value in environment.items()},
                cwd=cwd,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def children(self) -> list[Any]:
        children: list[Any] = psutil.Process(self.process.pid).children(recursive=True)
        return children

    def workers(self) -> list[Any]:
        """Without their own children, in which they try new models."""
        workers: list[Any] = psutil.Process(self.process.pid).children()
        return workers

    def wait_until_ready(self, path: str = "/readyz", seconds: float = 120) -> Self:
        while True:
            try:
                urllib.request.urlopen(self.url + path, timeout=seconds).close()
            except OSError as error:
                if isinstance(error, urllib.error.HTTPError):
                    error.close()
                if self.process.poll() is not None or time.monotonic() > self.started + seconds:
                    log = self.log
                    self.stop()
                    raise RuntimeError(f"{self.process.args!r} did not become ready:\n{log[-3000:]}") from None
                time.sleep(0.02)
            else:
                return self

    def stop(self) -> None:
        family = self.children() if self.process.poll() is None else []
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        for member in (self.process, *family):
            with contextlib.suppress(psutil.Error):
                member.kill()
        self.process.wait()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def ranvier_command(launcher: str, port: int) -> list[object]:
    if launcher == "bentoml":
        return [TOOLS / "bentoml", "serve", "ranvier.bento:Ranvier", "--host", "127.0.0.1", "--port", port]
    return [TOOLS / "ranvier", "serve", "--port", port]


def as_environment(settings: Mapping[str, object]) -> dict[str, object]:
    return {f"RANVIER_{name.upper()}": value for name, value in settings.items()}
