"""Puts load on a server, from a core that the server does not have."""

import contextlib
import hashlib
import http.client
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

SERVER_CORE, *_, LOAD_CORE = sorted(os.sched_getaffinity(0)) * 2
GRPC_METHOD = "/inference.GRPCInferenceService/ModelInfer"


class Request(NamedTuple):
    path: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = (("Content-Type", "application/json"),)

    def on_the_wire(self) -> bytes:
        lines = [f"POST {self.path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {len(self.body)}"]
        return "\r\n".join([*lines, *map(": ".join, self.headers), "", ""]).encode() + self.body

    def proxied(self, number: int) -> Request:
        """As a load balancer passes it on: with its own address, request id and trace. All are of one length."""
        address = ".".join(str(100 + number // 100**place % 100) for place in (2, 1, 0))
        added = {
            "X-Forwarded-For": f"10.{address}",
            "X-Request-ID": request_id(number),
            "traceparent": f"00-{request_id(number)}-{request_id(number)[:16]}-01",
        }
        return self._replace(headers=(*self.headers, *added.items()))


def request_id(number: int) -> str:
    return hashlib.sha256(b"%d" % number).hexdigest()[:32]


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


def h2load(address: str, request: Request, reply_bytes: int, seconds: int) -> Measurement:
    """Eight connections of eight streams. It can send only one message, again and again."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(struct.pack(">?I", False, len(request.body)) + request.body)
        file.flush()
        options = ["-c8", "-m8", f"-D{seconds}", "-d", file.name, f"http://{address}{GRPC_METHOD}"]
        options += [f"-H{name}: {value}" for name, value in (*request.headers, ("te", "trailers"))]
        command = on_core(LOAD_CORE, "h2load", *options)
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    done, data = (int(re.findall(pattern, printed)[0]) for pattern in (r"(\d+) done", r"\((\d+)\) data"))
    answered = min(done, data // (5 + reply_bytes))  # to h2load a gRPC error is a success too, but it has no message
    return Measurement(answered / seconds, failures=done - answered)
