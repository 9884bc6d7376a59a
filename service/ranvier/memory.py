"""Tuning of the interpreter and the allocator for a long-lived server."""

import ctypes
import gc
import sys

_C_LIBRARY = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def tune_for_serving() -> None:
    keep_scratch_memory()
    gc.collect()
    gc.freeze()  # or every full collection would walk all the imported modules
    gc.set_threshold(20_000, 20, 20)  # the request path makes no cycles
    sys.setswitchinterval(0.0005)  # how long the event loop waits for a busy thread, each time that it needs the GIL


def keep_scratch_memory() -> None:
    """glibc otherwise hands a batch's buffers back to the kernel after each run, and faults them in again."""
    if set_option := getattr(_C_LIBRARY, "mallopt", None):
        set_option(_MMAP_THRESHOLD, 8 << 20)
        set_option(_TRIM_THRESHOLD, 32 << 20)


def release_free_memory() -> None:
    """glibc otherwise keeps what an unloaded model once took."""
    if trim := getattr(_C_LIBRARY, "malloc_trim", None):
        trim(0)
