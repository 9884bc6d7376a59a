"""Puts load on a server, from a core that the server does not have."""

import asyncio
import contextlib
import http.client
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import grpc
import uvloop

SERVER_CORE, *_, LOAD_CORE = sorted(os.sched_getaffinity(0)) * 2
GRPC_METHOD = "/inference.GRPCInferenceService/ModelInfer"


class Request(NamedTuple):
    path: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = (("Content-Type", "application/json"),)

    def on_the_wire(self) -> bytes:
        lines = [f"POST {self.path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {len(self.body)}"]
        return "\r\n".join([*lines, *map(": ".join, self.headers), "", ""]).encode() + self.body


class Measurement(NamedTuple):
    per_second: float  # successes only
    median_seconds: float = 0
    failures: int = 0


def on_core(core: int, *command: object) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


@contextlib.contextmanager
def pinned_to(core: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def post(url: str, request: Request) -> tuple[bytes, http.client.HTTPMessage]:
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        connection.request("POST", request.path, request.body, dict(request.headers))
        reply = connection.getresponse()
        body = reply.read()
    if reply.status != http.client.OK:
        raise RuntimeError(f"{url}{request.path} answered {reply.status}: {body[:300]!r}")
    return body, reply.headers


def wrk(url: str, requests: Sequence[Request], connections: int, seconds: int) -> Measurement:
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%d\n%b" % (len(raw), raw) for raw in map(Request.on_the_wire, requests))
        file.flush()
        script = Path(__file__).with_name("requests.lua")
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script, url, "--", file.name]
        printed = subprocess.run(on_core(LOAD_CORE, "wrk", *options), capture_output=True, text=True, check=True).stdout
    answered, failed, microseconds, median = map(float, printed.splitlines()[-1].split())
    return Measurement((answered - failed) / microseconds * 1e6, median / 1e6, int(failed))


def grpc_streams(address: str, messages: Sequence[bytes], streams: int, seconds: int) -> Measurement:
    """The messages are already encoded and the replies are not decoded, so that the client costs the least."""

    async def stream(call: Any, until: float) -> int:
        answered = 0
        while time.monotonic() < until:
            await call(next(turns))
            answered += 1
        return answered

    async def run() -> Measurement:
        async with grpc.aio.insecure_channel(address) as channel:
            await channel.channel_ready()
            call, started = channel.unary_unary(GRPC_METHOD), time.monotonic()
            counts = await asyncio.gather(*(stream(call, started + seconds) for _ in range(streams)))
            return Measurement(sum(counts) / (time.monotonic() - started))

    turns = cycle(messages)
    with pinned_to(LOAD_CORE):
        return uvloop.run(run())
