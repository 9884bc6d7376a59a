"""All that differs between Linux and macOS."""

import ctypes
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

IS_LINUX = sys.platform == "linux"

START_METHOD = "fork" if IS_LINUX else "spawn"  # macOS's own libraries do not survive a fork
SPREADS_CONNECTIONS = IS_LINUX  # evenly, over the sockets that share a port; macOS gives them all to one
UTF8_LOCALE = "C.UTF-8" if IS_LINUX else "en_US.UTF-8"  # one that is always there, in slim images too

_C_LIBRARY = ctypes.CDLL(None) if IS_LINUX else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_SO_ATTACH_FILTER = 26
_DROP_SYN = [  # classic BPF, on the TCP header
    (0x30, 0, 0, 13),  # load the flags
    (0x45, 0, 1, 0x02),  # if SYN is set
    (0x06, 0, 0, 0),  # drop the packet
    (0x06, 0, 0, 0xFFFFFFFF),  # or else keep all of it
]


def keep_scratch_memory() -> None:
    """glibc otherwise hands a batch's buffers back to the kernel after each run, and faults them in again."""
    if set_option := getattr(_C_LIBRARY, "mallopt", None):
        set_option(_MMAP_THRESHOLD, 8 << 20)
        set_option(_TRIM_THRESHOLD, 32 << 20)


def release_free_memory() -> None:
    """glibc otherwise keeps what an unloaded model once took."""
    if trim := getattr(_C_LIBRARY, "malloc_trim", None):
        trim(0)


def drop_new_connections(listener: socket.socket) -> None:
    if IS_LINUX:
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _DROP_SYN))
        with suppress(OSError):  # some sandboxes have no socket filters
            pointer = struct.pack("HP", len(_DROP_SYN), ctypes.addressof(program))
            listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)


def nvidia_devices() -> int:
    return len(list(Path("/dev").glob("nvidia[0-9]*")))
