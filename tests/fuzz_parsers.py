"""`make fuzz`: Atheris on the request path and on the parsers that we wrote. Any error but a refusal is a fault."""

import asyncio
import contextlib
import logging
import sys
import tempfile
from io import BufferedReader, BytesIO
from pathlib import Path

import atheris
import cv2  # noqa: F401 - loaded before the instrumentation, which its loader does not survive
import numpy as np

with atheris.instrument_imports(include=["ranvier", "ranvier_training"]):
    from ranvier.api.grpc.call import GrpcCall
    from ranvier.application import Application
    from ranvier.errors import RanvierError
    from ranvier.inputs import digits, lines, words
    from ranvier.inputs.folders import FileOptions
    from ranvier.inputs.tables.table import read_blocks
    from ranvier.settings import Settings, bundled_models
    from ranvier.transport.http import HttpConnection
    from ranvier_training.datasets.columns import read_sentences
    from support import calls, graphs
    from support.servers import request

MODELS = ("double", "strings", "lookup", "pair")
TASKS = ("/v1/digits/classify", "/v1/text/tag", "/v1/rows/classify", "/v1/words/similar")
FOLDER, LOOP = tempfile.TemporaryDirectory(), asyncio.new_event_loop()
for name in MODELS:
    graphs.save(graphs.ZOO[name], Path(FOLDER.name), name)
APPLICATION = Application(Settings(models=[Path(FOLDER.name), bundled_models()]), 0, None, None)
FAULTS = []


class Faults(logging.Handler):
    def emit(self, record):
        FAULTS.append(self.format(record))


class Socket(asyncio.Transport):
    """It takes whatever is written, as a gRPC connection would too."""

    def ignore(self, *_):
        return False

    write = writelines = close = is_closing = can_write_eof = pause_reading = resume_reading = ignore
    write_reply = write_error = ignore


def settle(start, is_done):
    async def run():
        start()
        while not is_done():
            await asyncio.sleep(0)

    LOOP.run_until_complete(run())
    assert not FAULTS, FAULTS


def http(choice, data):
    connection = HttpConnection(APPLICATION.connections, APPLICATION.router)
    connection.connection_made(Socket())

    def send():
        connection.data_received(data[:choice])
        connection.data_received(data[choice:])

    settle(send, lambda: not (connection._calls and connection._calls[0].is_submitted))
    connection.connection_lost(None)
    assert APPLICATION.engine.budget.held == 0


def rest(choice, data):
    header, has_binary, binary = data.partition(b"\0")
    length = [f"Inference-Header-Content-Length: {len(header)}"] if has_binary else []
    http(0, request(f"/v2/models/{MODELS[choice % 4]}/infer", header + binary, *length))


def task(choice, data):
    http(0, request(TASKS[choice % 4], data, *["Content-Type: multipart/form-data; boundary=b"] * (choice > 3)))


def grpc(choice, data):
    router, call = APPLICATION.grpc_router, GrpcCall(Socket(), 1, tracker=APPLICATION.engine.tracker, body=data)
    settle(lambda: router.submit(router.screen(call, {b":path": calls.INFER.encode()}), call), lambda: call.gone)


def text(choice, data):
    decoded = data.decode(errors="replace")
    list(words.split_sentences(decoded, words.split_words(decoded)))
    if choice % 2:
        read_sentences(decoded.splitlines(), "fuzz")
    for table in read_blocks(BufferedReader(BytesIO(data)), "fuzz", FileOptions(), ["a"], lambda width: choice):
        list(map(table.numbers, range(len(table.columns))))


def picture(choice, data):
    width = 1 + choice % 16
    if len(data) >= width:
        gray = np.frombuffer(data[: len(data) // width * width], np.uint8).reshape(-1, width)
        gray = gray.repeat(1 + choice // 16, axis=0).repeat(1 + choice // 16, axis=1)
        digits.normalise(gray)
        lines.find_lines(gray)


PARSERS = [rest, grpc, task, http, text, picture]
SEEDS = [
    (rest, 0, b'{"id":"a","inputs":[{"name":"x","datatype":"FP32","shape":[1,3],"data":[[1,null,2]]}]}'),
    (
        rest,
        1,
        b'{"inputs":[{"name":"x","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}}]}\0\1\0\0\0a',
    ),
    (rest, 2, b'{"inputs":[{"name":"x","datatype":"INT64","shape":[1,1],"data":[1]}],"outputs":[{"name":"y"}]}'),
    (
        grpc,
        0,
        calls.message([[1, 2, 3]], outputs=[{"name": "y", "parameters": {"classification": {"int64_param": 1}}}]),
    ),
    (task, 0, b'{"images":["data:,AAAA",[[0,1]]],"preview":true}'),
    (task, 1, b'{"tokens":[["a"]],"model":"pos-rnn"}'),
    (task, 2, b'{"rows":[[1,2,3,4]],"version":1}'),
    (task, 2, b"a;b;c;d;e\n1,5;2;3;4;x\n"),
    (task, 3, b'{"queries":[{"positive":["king"]},"man"],"top":1}'),
    (task, 5, b'--b\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\nx\r\n--b--'),
    (
        http,
        9,
        request("/v1/text/tag?top=1", b"Hi", "Accept-Encoding: gzip;q=1", "Connection: Upgrade", "Upgrade: h2c") * 2,
    ),
    (http, 70, request("/v2", b"1\r\na\r\n0\r\nA: b\r\n\r\n", "Transfer-Encoding: chunked", "Expect: 100-continue")),
    (text, 0, b'Title\na;b\n"x";1,5\n'),
    (text, 1, b"# text = a\n1\tDon't\tB-X\n"),
    (picture, 133, bytes([255] * 13 + [0, 255, 0] * 8 + [255] * 13)),
]


def run_one(data):
    if len(data) > 2:
        with contextlib.suppress(RanvierError):
            PARSERS[data[0] % len(PARSERS)](data[1], data[2:])


for name in ("ranvier", "asyncio"):
    logging.getLogger(name).addHandler(Faults(logging.ERROR))
with tempfile.TemporaryDirectory() as corpus:
    for number, (parser, choice, data) in enumerate(SEEDS):
        Path(corpus, str(number)).write_bytes(bytes([PARSERS.index(parser), choice]) + data)
    atheris.Setup(
        [*sys.argv, "-max_len=600", "-timeout=10", f"-artifact_prefix={tempfile.gettempdir()}/", corpus], run_one
    )
    atheris.Fuzz()
