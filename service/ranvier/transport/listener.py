"""Stops new connections without resetting any.

Closing a listening socket resets what is still in its queue, and under load something always arrives between
the last accept and the close. A caller whose SYN is dropped tries again, and is then cleanly refused.
"""

import contextlib
import ctypes
import socket
import struct
import sys

HANDSHAKE_SECONDS = 0.05  # for those that have already begun

_SO_ATTACH_FILTER = 26
_DROP_SYN = [  # classic BPF, on the TCP header
    (0x30, 0, 0, 13),  # load the flags
    (0x45, 0, 1, 0x02),  # if SYN is set
    (0x06, 0, 0, 0),  # drop the packet
    (0x06, 0, 0, 0xFFFFFFFF),  # or else keep all of it
]


def ignore_new_connections(listener: socket.socket) -> None:
    if sys.platform == "linux":
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _DROP_SYN))
        with contextlib.suppress(OSError):  # some sandboxes have no socket filters
            pointer = struct.pack("HP", len(_DROP_SYN), ctypes.addressof(program))
            listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)
