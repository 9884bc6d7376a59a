"""Calls a function in another process, where a crash or an endless loop harms nothing."""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import ranvier
from ranvier.errors import SetupError

ORPHAN_POLL_SECONDS = 0.2
_HOME = os.path.dirname(ranvier.__path__[0])


class Isolator:
    """Starting a process takes half a second, so one is used again until `rest`. Any thread may call."""

    def __init__(self, work: str = "its trial") -> None:
        """`work` names the calls in errors."""
        self._work = work
        self._idle: list[subprocess.Popen[bytes]] = []
        self._busy: set[subprocess.Popen[bytes]] = set()
        self._is_closed, self._last_used = False, 0.0

    def call[Value](self, seconds: float, function: Callable[..., Value], *arguments: Any) -> Value:
        """Raises SetupError if the function raises, crashes or takes longer than that."""
        process = self._take()
        assert process.stdin
        assert process.stdout
        try:
            if self._is_closed:
                process.kill()
            pickle.dump((seconds, function, arguments), process.stdin)
            process.stdin.flush()
            result: Value | SetupError = pickle.load(process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            raise SetupError(f"{self._work} {_cause(_end(process), seconds)}") from None
        finally:
            self._busy.discard(process)
        self._last_used = monotonic()
        self._idle.append(process)
        if isinstance(result, SetupError):
            raise result
        return result

    def rest(self, after_seconds: float = 0) -> None:
        """Ends the idle processes, if none has been needed for that long."""
        with suppress(IndexError):
            while monotonic() >= self._last_used + after_seconds:
                _end(self._idle.pop())

    def close(self) -> None:
        self._is_closed = True
        for process in list(self._busy):
            process.kill()
        self.rest()

    def _take(self) -> subprocess.Popen[bytes]:
        try:
            process = self._idle.pop()
        except IndexError:
            command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
            ours = [] if _HOME in sys.path else [_HOME]  # BentoML takes a Bento's folder off the path again
            paths = {"PYTHONPATH": os.pathsep.join(filter(None, ours + sys.path))}
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | paths)
        self._busy.add(process)
        return process


def _end(process: subprocess.Popen[bytes]) -> int:
    """Its exit code, which for a process that has already died tells why."""
    process.kill()
    with suppress(OSError), process:
        pass
    return process.wait()


def _cause(code: int, seconds: float) -> str:
    if code == -signal.SIGALRM:
        return f"did not end within {seconds:.0f} s"
    if code == -signal.SIGKILL or code >= 0:
        return "was cut short, probably for want of memory"
    return f"crashed with {signal.Signals(-code).name}"


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        sleep(ORPHAN_POLL_SECONDS)
    os._exit(0)


def _answer_calls() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # no traceback for a result that nobody waits for
    threading.Thread(target=_leave_with, args=[int(sys.argv[1])], daemon=True).start()
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library may print
    while True:
        try:
            seconds, function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError, pickle.UnpicklingError:  # the caller has gone, perhaps in the middle of a call
            return
        signal.alarm(math.ceil(seconds))  # with no handler it ends the process, whoever holds the GIL
        try:
            result = function(*arguments)
        except Exception as error:
            result = SetupError(str(error) if isinstance(error, SetupError) else repr(error))
        signal.alarm(0)
        pickle.dump(result, results)
        results.flush()


if __name__ == "__main__":
    _answer_calls()
