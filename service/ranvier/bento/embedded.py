"""An engine inside another program."""

import asyncio
import threading
import weakref
from concurrent.futures import Future
from contextlib import suppress

import uvloop

from ranvier.api.methods.caller import MethodCaller
from ranvier.engine.core import Engine
from ranvier.engine.snapshots import WorkerSnapshots
from ranvier.engine.watcher import Watcher
from ranvier.settings import Settings


class EmbeddedEngine:
    """It has an event loop of its own, so that calls from all of the program's threads and loops can be merged."""

    def __init__(self, settings: Settings, owner: object) -> None:
        """Loads the models, or raises SetupError. It stops at `close`, or once `owner` is collected."""
        engine, started, stopped = Engine(settings), Future[MethodCaller](), Future[None]()
        engine.load()
        threading.Thread(target=uvloop.run, args=[_run(engine, started, stopped)], name="ranvier", daemon=True).start()
        self.caller, self.close = started.result(), weakref.finalize(owner, stopped.set_result, None)
        self.close.atexit = False


async def _run(engine: Engine, started: Future[MethodCaller], stopped: Future[None]) -> None:
    watching = asyncio.create_task(Watcher(engine, WorkerSnapshots(None)).run())
    started.set_result(caller := MethodCaller(engine))
    await asyncio.wrap_future(stopped)
    watching.cancel()
    engine.isolator.close()
    await caller.close()
    with suppress(asyncio.CancelledError):
        await watching
