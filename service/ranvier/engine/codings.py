"""Compressed requests and replies. Small ones are done inline, so that they stay with their group."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ranvier.encoding.compression import COMPRESSING_SECONDS, SMALLEST_COMPRESSED, compress, decompress, is_compressed
from ranvier.engine.call import Call, Group
from ranvier.engine.offload import LONG_SECONDS, QUICK_SECONDS, Offloader
from ranvier.errors import RanvierError, TooLarge

QUICKLY_EXPANDED = 1 << 18  # bytes, which zlib makes in about a millisecond
LARGE_COMPRESSED_BODY = 1 << 20  # bytes


def expand(offloader: Offloader, limit: int, calls: list[Any], then: Callable[[list[Any]], None]) -> None:
    """Passes the calls on with their bodies decompressed. One that proves large goes to a thread, and follows alone."""
    ready = []
    for call in calls:
        try:
            if call.body_coding and call.body and is_compressed(call.body_coding):
                _keep(call, decompress(call.body, min(limit, QUICKLY_EXPANDED)))
            ready.append(call)
        except TooLarge:
            seconds = LONG_SECONDS if len(call.body) > LARGE_COMPRESSED_BODY else QUICK_SECONDS
            step, go_on = partial(decompress, call.body, limit), partial(_keep_and_go_on, call, then)
            offloader.run(seconds, Group([call]), step, go_on)
        except RanvierError as error:
            call.fail(error)
    if ready:
        then(ready)


def _keep(call: Call, body: bytes) -> None:
    call.hold(len(body))
    call.body = body


def _keep_and_go_on(call: Call, then: Callable[[list[Any]], None], body: bytes) -> None:
    _keep(call, body)
    then([call])


def answer(offloader: Offloader, group: Group, bodies: list[bytes]) -> None:
    """Sends each call its reply, compressed if it is long and the caller wants that."""
    size = 0
    if max(map(len, bodies)) >= SMALLEST_COMPRESSED:
        for call, body in zip(group.calls, bodies):
            if len(body) >= SMALLEST_COMPRESSED and (coding := call.accepted_coding()):
                call.reply_coding, size = coding, size + len(body)
    if size:
        offloader.run(COMPRESSING_SECONDS * size, group, partial(_compress, group, bodies), group.send, is_late=True)
    else:
        group.send(bodies)


def _compress(group: Group, bodies: list[bytes]) -> list[bytes]:
    codings = [call.reply_coding for call in group.calls]
    return [compress(body, coding) if coding else body for body, coding in zip(bodies, codings)]
