import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import threading
import time
from collections import Counter

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from loadtest.processes import TOOLS, Process, as_environment, free_port, ranvier_command

LAUNCHERS = ("ranvier", "bentoml")
ADMIN = {"Authorization": "Bearer admin-secret"}


class Server(Process):
    def __init__(self, launcher="ranvier", *, wait=True, port=None, environment=None, **settings):
        port, self.launcher = port or free_port(), launcher
        settings = {"workers": 1, "drain_seconds": 0, "poll_seconds": 0.05} | settings
        self.grpc = f"127.0.0.1:{settings.get('grpc_port')}"
        super().__init__(ranvier_command(launcher, port), port, as_environment(settings) | (environment or {}))
        self.client = httpx.Client(base_url=self.url, timeout=60)
        self.get, self.post, self.put = self.client.get, self.client.post, self.client.put
        if wait:
            self.wait_until_ready()
        if wait and launcher == "ranvier":
            until(lambda: "ready at" in self.log)  # every worker

    def stop(self):
        self.client.close()
        super().stop()

    def workers(self):
        children = super().workers()
        return children if self.launcher == "ranvier" else [c for c in children if "worker" in " ".join(c.cmdline())]

    def memory(self):
        return sum(worker.memory_info().rss for worker in self.workers())

    def peak_memory(self):
        with open(f"/proc/{self.workers()[0].pid}/status") as status:
            return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    def infer(self, model, *inputs, **fields):
        return self.post(f"/v2/models/{model}/infer", json={"inputs": list(inputs), **fields})

    def metric(self, name, **labels):
        samples = [
            sample for family in text_string_to_metric_families(self.get("/metrics").text) for sample in family.samples
        ]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def connect(self):
        return Connection(self.port)

    def at_once(self, path, bodies):
        return self.raw_at_once([request(path, json.dumps(body).encode()) for body in bodies])

    def raw_at_once(self, requests, starts=(), meanwhile=lambda: None):
        """The worker is paused while they are sent, so all of them reach it in one turn of its loop."""
        with contextlib.ExitStack() as stack:
            connections = [stack.enter_context(self.connect()) for _ in requests]
            for connection in connections:
                connection.send(request("/livez", method="GET")).reply()
            for connection, start in zip(connections, starts, strict=False):
                connection.send(start)
            self.get("/livez")  # by now it has read those
            (worker,) = self.workers()
            worker.suspend()
            until(lambda: worker.status() == psutil.STATUS_STOPPED)
            meanwhile()
            for connection, raw in zip(connections, requests, strict=True):
                connection.send(raw)
            worker.resume()
            return [connection.reply() for connection in connections]


class Connection:
    """For what no client library would send."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self._file = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data)
        return self

    def reply(self):
        status = int(self._file.readline().split()[1])
        headers = http.client.parse_headers(self._file)
        return httpx.Response(
            status, headers=headers.items(), content=self._file.read(int(headers["content-length"] or 0))
        )

    def is_closed(self):
        try:
            return self._file.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self._file.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def request(path, body=b"", *headers, method="POST", version="1.1", length=None):
    framing = [] if "Transfer-Encoding: chunked" in headers else [f"Content-Length: {length or len(body)}"]
    return "\r\n".join([f"{method} {path} HTTP/{version}", "Host: test", *framing, *headers, "", ""]).encode() + body


def tensor(data, shape=None, name="x", datatype="FP32"):
    return {"name": name, "datatype": datatype, "shape": [1, len(data)] if shape is None else shape, "data": data}


def first_output(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["outputs"][0]["data"]


def assert_refused(reply, status, *words):
    assert reply.status_code == status, reply.text[:500]
    assert list(reply.json()) == ["error"]
    for word in words:
        assert word in reply.json()["error"]


def assert_no_fault(server):
    """Some faults of ours reach no caller, so only the log tells."""
    assert not re.search(r"Traceback|failed with", server.log), server.log[-3000:]


def until(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return result


@contextlib.contextmanager
def load(server, path, body, clients=4, outcome=lambda status, content: status):
    """Keep-alive clients that never retry, until the block ends. Counts each outcome, or the exception's name."""
    outcomes, stopping = Counter(), threading.Event()

    def client():
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        while not stopping.is_set():
            try:
                connection.request("POST", path, json.dumps(body).encode())
                reply = connection.getresponse()
                seen = outcome(reply.status, reply.read())
            except (OSError, http.client.HTTPException) as error:
                seen = type(error).__name__
                connection.close()
                time.sleep(0.02)
            outcomes[seen] += 1
        connection.close()

    threads = [threading.Thread(target=client) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield outcomes
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def ranvier(*arguments, cwd=None, stdin=None, check=True, **environment):
    finished = subprocess.run(
        [TOOLS / "ranvier", *map(str, arguments)],
        cwd=cwd,
        input=stdin,
        env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or finished.returncode == 0, finished.stderr[-3000:]
    return finished
