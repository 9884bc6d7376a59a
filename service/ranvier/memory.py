"""Tuning of the interpreter and the allocator for a long-lived server."""

import ctypes
import gc
import sys


def tune_for_serving() -> None:
    gc.collect()
    gc.freeze()  # or every full collection would walk all the imported modules
    gc.set_threshold(20_000, 20, 20)  # the request path makes no cycles
    sys.setswitchinterval(0.0005)  # how long the event loop waits for a busy thread, each time that it needs the GIL


def release_free_memory() -> None:
    """glibc otherwise keeps what an unloaded model once took."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
