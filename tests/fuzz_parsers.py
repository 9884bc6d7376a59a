"""`make fuzz`: Atheris on the parsers that we wrote. Anything but a RanvierError is a fault."""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris
import cv2  # noqa: F401 - loaded before the instrumentation, which its loader does not survive
import numpy as np

with atheris.instrument_imports(include=["ranvier", "ranvier_training"]):
    from google.protobuf.message import DecodeError
    from ranvier.api.gateway import Gateway
    from ranvier.api.head import Head
    from ranvier.api.routes import UNKNOWN

    from ranvier.api import grpc_codec, infer_request, task_request
    from ranvier.engine.core import Engine
    from ranvier.engine.snapshots import WorkerSnapshots
    from ranvier.errors import RanvierError
    from ranvier.inputs import digit_line, digits, tables, words
    from ranvier.protocol import message_class
    from ranvier.runtime.signature import DTYPES, Signature, TensorSpec
    from ranvier.settings import Settings
    from ranvier.transport import lane
    from ranvier_training.datasets.columns import read_sentences

SETTINGS = Settings()
GATEWAY = Gateway(Engine(SETTINGS), WorkerSnapshots(None))
SIGNATURES = [
    Signature({"x": TensorSpec("x", kind, (-1, -1))}, {"y": TensorSpec("y", "FP32", None)}) for kind in DTYPES
]
FORM = Head(UNKNOWN, {b"content-type": b"multipart/form-data; boundary=b"})
InferRequest = message_class("InferRequest")


def rest(choice, data):
    header, has_binary, binary = data.partition(b"\0")
    length = b"%d" % len(header) if has_binary else None
    infer_request.read_request(SIGNATURES[choice % 13], header + binary, length, 1000)


def grpc(choice, data):
    with contextlib.suppress(DecodeError):
        grpc_codec.read_request(SIGNATURES[choice % 13], InferRequest.FromString(data))


def task(choice, data):
    kind = (task_request.IMAGES, task_request.TEXTS, task_request.ROWS)[choice % 3]
    task_request.read_call(kind, FORM if choice > 2 else Head(UNKNOWN), data, SETTINGS)


def head(choice, data):
    lane.read_head(GATEWAY, data + b"\r\n\r\n")


def text(choice, data):
    decoded = data.decode(errors="replace")
    list(words.split_sentences(decoded, words.split_words(decoded)))
    read_sentences(decoded.splitlines(), "fuzz") if choice % 2 else tables.read_table(decoded, "fuzz")


def picture(choice, data):
    width = 1 + choice % 16
    if len(data) >= width:
        gray = np.frombuffer(data[: len(data) // width * width], np.uint8).reshape(-1, width)
        gray = gray.repeat(1 + choice // 16, axis=0).repeat(1 + choice // 16, axis=1)
        digits.normalise(gray)
        digit_line.find_marks(gray, gray.shape[::-1])


PARSERS = [rest, grpc, task, head, text, picture]
FP32, BYTES = list(DTYPES).index("FP32"), list(DTYPES).index("BYTES")
TENSOR = {"name": "x", "datatype": "FP32", "shape": [1, 1], "contents": {"floats": [1]}}
SEEDS = [
    (
        rest,
        FP32,
        b'{"id":"a","inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"data":[[1,null]]}],"outputs":[{"name":"y"}]}',
    ),
    (
        rest,
        BYTES,
        b'{"inputs":[{"name":"x","datatype":"BYTES","shape":[1,1],"parameters":{"binary_data_size":5}}]}\0\1\0\0\0a',
    ),
    (grpc, FP32, InferRequest(inputs=[TENSOR]).SerializeToString()),
    (task, 0, b'{"images":["data:,AAAA",[[0,1]]],"preview":true}'),
    (task, 1, b'{"tokens":[["a"]],"model":"m"}'),
    (task, 3, b'--b\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\nx\r\n--b--'),
    (head, 0, b"POST /v2/models/m/infer?a=b HTTP/1.1\r\nContent-Length: 5\r\nAccept-Encoding: gzip;q=1\r\nOrigin: a"),
    (text, 0, b'Title\na;b\n"x";1,5\n'),
    (text, 1, b"# text = a\n1\tDon't\tB-X\n"),
    (picture, 133, bytes([255] * 13 + [0, 255, 0] * 8 + [255] * 13)),
]


def run_one(data):
    if len(data) > 2:
        with contextlib.suppress(RanvierError):
            PARSERS[data[0] % len(PARSERS)](data[1], data[2:])


with tempfile.TemporaryDirectory() as corpus:
    for number, (parser, choice, data) in enumerate(SEEDS):
        Path(corpus, str(number)).write_bytes(bytes([PARSERS.index(parser), choice]) + data)
    atheris.Setup(
        [*sys.argv, "-max_len=600", "-timeout=10", f"-artifact_prefix={tempfile.gettempdir()}/", corpus], run_one
    )
    atheris.Fuzz()
