"""Tuning of the interpreter and the allocator for a long-lived server."""

import gc
import sys

from ranvier.system import keep_scratch_memory


def tune_for_serving() -> None:
    keep_scratch_memory()
    gc.collect()
    gc.freeze()  # or every full collection would walk all the imported modules
    gc.set_threshold(20_000, 20, 20)  # the request path makes no cycles
    sys.setswitchinterval(0.0005)  # how long the event loop waits for a busy thread, each time that it needs the GIL
