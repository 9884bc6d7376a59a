"""`make drills`: the operational promises at full size, with their timings. The tests hold their short forms."""

import asyncio
import contextlib
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from io import BytesIO
from statistics import median

import numpy as np
import psutil
import uvloop
from PIL import Image, ImageDraw, ImageFont

from loadtest import drivers
from loadtest.contenders import start_ranvier
from loadtest.drivers import Request
from loadtest.processes import Process
from loadtest.rolling_restart import rolling_restart
from loadtest.tensor_workloads import tensor_request

ROW = tensor_request("binary", "/v2/models/digits-mlp/infer", {"pixels": np.zeros((1, 784), np.float32)})


@contextlib.contextmanager
def serving(**settings: object) -> Iterator[Process]:
    process = start_ranvier("ranvier", **settings).process  # type: ignore[arg-type]
    assert process
    with process:
        yield process


def megabytes(server: Process) -> float:
    return float(sum(worker.memory_info().rss for worker in server.workers()) / 1e6)


def picture_of(text: str, height: int, form: str = "PNG") -> Request:
    image, file = Image.new("RGB", (height * len(text), height), "white"), BytesIO()
    ImageDraw.Draw(image).text((image.width / 2, height / 2), text, "navy", ImageFont.load_default(0.7 * height), "mm")
    image.save(file, form)
    return Request("/v1/digits/classify", file.getvalue(), ())


def timed(url: str, request: Request) -> float:
    started = time.perf_counter()
    drivers.post(url, request)
    return time.perf_counter() - started


def overload(seconds: int = 60) -> str:
    request = tensor_request(
        "binary", "/v2/models/digits-rnn/infer", {"pixels": np.random.default_rng(0).random((64, 784), np.float32)}
    )
    with serving() as server, drivers.pinned_to(drivers.LOAD_CORE):
        capacity = drivers.wrk(server.url, [request], 16, 5).per_second
        replies, memory, health = uvloop.run(_offer(server, request.on_the_wire(), 3 * capacity, seconds))
        capacity_after = drivers.wrk(server.url, [request], 16, 5).per_second
    served = sum(status == 200 and ended <= seconds for status, _, ended in replies) / seconds
    refusals = [wait for status, wait, _ in replies if status == 503]
    return (
        f"{3 * capacity:.0f} requests/s for {seconds} s against a capacity of {capacity:.0f}: "
        f"{served:.0f}/s succeeded, {2 * served / (capacity + capacity_after):.0%} of capacity before and after; "
        f"statuses {sorted({status for status, _, _ in replies})}; "
        f"median 503 in {1000 * median(refusals):.0f} ms; slowest /livez {1000 * max(health):.0f} ms; "
        f"memory {memory[len(memory) // 6]:.0f} MB after {seconds // 6} s and {memory[-1]:.0f} MB at the end"
    )


async def _offer(
    server: Process, raw: bytes, rate: float, seconds: int
) -> tuple[list[tuple[int, float, float]], list[float], list[float]]:
    """At a fixed rate, however slowly the server answers: callers do not wait for each other."""
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
    started, memory = time.monotonic(), []

    async def call(request: bytes) -> tuple[int, float, float]:
        sent = time.monotonic()
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.partition(b"\ncontent-length: ")[2].split()[0]))
        idle.append((reader, writer))
        return int(head.split()[1]), time.monotonic() - sent, time.monotonic() - started

    calls, probes = [], []
    for number in range(round(rate * seconds)):
        await asyncio.sleep(max(0, started + number / rate - time.monotonic()))
        calls.append(asyncio.create_task(call(raw)))
        if number % round(rate) == 0:
            probes.append(asyncio.create_task(call(b"GET /livez HTTP/1.1\r\nHost: drill\r\n\r\n")))
            memory.append(megabytes(server))
    return await asyncio.gather(*calls), memory, [wait for _, wait, _ in await asyncio.gather(*probes)]


def neighbours() -> str:
    long_text = Request(
        "/v1/text/tag", json.dumps({"texts": ["The quick dog chased a cat over the hill. " * 23_800]}).encode()
    )
    heavy = {"1,000,000 characters": long_text} | {
        f"a 50-megapixel {f}": picture_of("3", 7071, f) for f in ("JPEG", "PNG")
    }
    digit, delays = picture_of("7", 100), []
    with serving() as server, drivers.pinned_to(drivers.LOAD_CORE):
        for name, request in heavy.items():
            (neighbour := threading.Thread(target=drivers.post, args=(server.url, request))).start()
            waits = []
            while neighbour.is_alive():
                waits.append(timed(server.url, digit))
                time.sleep(0.01)
            delays.append(f"{1000 * max(waits):.0f} ms beside {name}")
    return f"the slowest digit request took {', '.join(delays)}"


def million() -> str:
    with serving() as server:
        drivers.wrk(server.url, [ROW], 64, 2)
        before, answered = megabytes(server), 0.0
        while answered < 1e6:
            answered += 4 * drivers.wrk(server.url, [ROW], 64, 4).per_second
        return f"{before:.1f} MB before {answered:,.0f} requests and {megabytes(server):.1f} MB after"


def killed_worker() -> str:
    with serving() as server:
        time.sleep(1)
        (victim,) = server.workers()
        killed = time.perf_counter()
        victim.kill()
        psutil.wait_procs([victim], timeout=5)
        drivers.post(server.url, ROW)
        return f"its replacement answered after {time.perf_counter() - killed:.1f} s"


def two_workers() -> str:
    with serving(workers=2) as server:
        time.sleep(2)
        shares = []
        for _ in range(7):
            (load := threading.Thread(target=drivers.wrk, args=(server.url, [ROW], 64, 1))).start()
            time.sleep(0.6)
            held = [
                sum(each.status == "ESTABLISHED" for each in worker.net_connections()) for worker in server.workers()
            ]
            shares.append(":".join(map(str, held)))
            load.join()
    return f"seven bursts of 64 keep-alive connections split {', '.join(shares)}"


DRILLS: dict[str, Callable[[], str]] = {
    "overload": overload,
    "neighbours": neighbours,
    "million": million,
    "killed-worker": killed_worker,
    "two-workers": two_workers,
    "rolling-restart": lambda: rolling_restart()[1],
}

if __name__ == "__main__":
    for name in sys.argv[1:] or DRILLS:
        print(f"{name}: {DRILLS[name]()}", flush=True)
