"""What the benchmark asks of each server, and how it checks the answers first."""

import json
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from typing import Any

import grpc
import numpy as np
import onnxruntime

from loadtest import drivers
from loadtest.contenders import RANVIER, UNDER_BENTOML, Contender, Spacy, model_file
from loadtest.drivers import Measurement, Request
from loadtest.floor import Floor
from ranvier.protocol import message_class
from ranvier.runtime.signature import Array
from ranvier_training.datasets import mnist, scans, treebank

BARE, FLOOR, SPACY = "bare ONNX Runtime", "sockets alone", "spaCy, in-process"
BODIES = 256
SENTENCES_A_TEXT = 10

Trial = Callable[[int], Measurement]  # given the seconds to run for


@dataclass(frozen=True)
class Entry:
    """One way for one contender to do the work."""

    name: str
    trial: Trial
    contender: Contender | None = None
    check: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Workload:
    title: str
    target: float | None  # for Ranvier's ratio to its yardstick
    entries: Sequence[Entry]
    yardstick: str | None = None  # the best peer, unless one is named
    unit: str = "requests/s"

    @property
    def is_latency(self) -> bool:
        return self.unit == "µs"


def workloads(contenders: Sequence[Contender], spacy: Spacy | None, device: str) -> Iterator[Workload]:
    def entries(forms: Sequence[str], rows: int, connections: int) -> list[Entry]:
        return [
            _tensor_entry(contender, form, path, "digits-mlp", rows, connections)
            for contender in contenders
            for form in forms
            for path in contender.paths.get(form, ())
            if rows == 1 or contender.name != UNDER_BENTOML
        ]

    ranvier = next(contender for contender in contenders if contender.name == RANVIER)
    as_json, as_binary = ("json", "nested"), ("binary", "raw")
    yield Workload("MLP, 1 row JSON, 64 connections", 2.5, entries(as_json, 1, 64))
    yield Workload("MLP, 1 row binary, 64 connections", 2, entries(as_binary, 1, 64))
    yield Workload("MLP, 64 rows JSON, 16 connections", 3, entries(as_json, 64, 16))
    bare = Entry(BARE, partial(_bare, "digits-mlp", 64, 64, device))
    floor = _floor_entry("digits-mlp", 64, 64, 16, device)
    yield Workload("MLP, 64 rows binary, 16 connections", 0.8, [*entries(as_binary, 64, 16), bare, floor], BARE)
    yield Workload("MLP, 1 row JSON, 1 connection: median latency", 1, entries(as_json, 1, 1), unit="µs")
    for rows, title in ((1, "1 row"), (16, "16 rows")):
        cnn = _tensor_entry(ranvier, "binary", "/v2/models/digits-cnn/infer", "digits-cnn", rows, 64)
        bare_cnn = [Entry(BARE, partial(_bare, "digits-cnn", size, rows, device)) for size in (8, 16, 32, 64)]
        floors = [_floor_entry("digits-cnn", rows, size, 64, device) for size in (16, 32)]
        yield Workload(f"CNN, {title} binary, 64 connections", 0.85, [cnn, *bare_cnn, *floors], BARE)
    for form, title in (("pixels", "28x28 pixels"), ("picture", "a 100-pixel PNG scan")):
        classifiers = [_digit_entry(contender, form) for contender in contenders if form in contender.paths]
        yield Workload(f"`/v1/digits/classify`, {title}", 3, classifiers)
    yield Workload("MLP, 1 row gRPC, 64 streams", 2, entries(["grpc"], 1, 64), "MLServer")
    for model, tags in (("pos-transformer", "parts-of-speech"), ("ner-transformer", "entities")) if spacy else ():
        assert spacy
        yield Workload(f"`{model}`, raw text", 2, _text_entries(ranvier, spacy, model, tags), SPACY, "words/s")


@cache
def _images() -> tuple[Array, Array]:
    images, labels = mnist.read("t10k")
    return images.reshape(-1, 784), labels


def _batches(rows: int) -> list[Array]:
    count = max(16, BODIES // rows)
    return list((_images()[0][: count * rows] / np.float32(255)).round(3).reshape(count, rows, 784))


@cache
def _session(model: str, device: str = "cpu") -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model_file(model), options, [f"{device.upper()}ExecutionProvider"])


def _bare(model: str, rows: int, rows_a_request: int, device: str, seconds: int) -> Measurement:
    session, feeds = _session(model, device), cycle([{"pixels": batch} for batch in _batches(rows)])
    with drivers.pinned_to(drivers.SERVER_CORE):
        runs, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            session.run(None, next(feeds))
            runs += 1
    return Measurement(runs * rows / rows_a_request / elapsed)


def _floor_entry(model: str, rows: int, batch_rows: int, connections: int, device: str) -> Entry:
    requests = [tensor_request("binary", "/", batch) for batch in _batches(rows)]
    floor = Floor(_session(model, device), len(requests[0].on_the_wire()), rows, batch_rows)

    def check() -> None:
        with floor.serving() as port, socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(requests[0].on_the_wire())
            answer = np.frombuffer(connection.recv(1 << 16).partition(b"\r\n\r\n")[2], np.float32)
        _check_answer(FLOOR, model, _batches(rows)[0], answer)

    def trial(seconds: int) -> Measurement:
        with floor.serving() as port:
            return drivers.wrk(f"http://127.0.0.1:{port}", requests, connections, seconds)

    return Entry(FLOOR, trial, check=check)


def _check_answer(name: str, model: str, batch: Array, answer: Array) -> None:
    expected = _session(model).run(["probabilities"], {"pixels": batch})[0].ravel()
    if not np.allclose(answer[: expected.size], expected, atol=0.01):
        raise RuntimeError(f"{name} gives a wrong answer with {model}")


def _tensor_entry(contender: Contender, form: str, path: str, model: str, rows: int, connections: int) -> Entry:
    batches = _batches(rows)
    requests = [tensor_request(form, path, batch) for batch in batches]

    def check() -> None:
        for request, batch in list(zip(requests, batches, strict=True))[:3]:
            _check_answer(contender.name, model, batch, _probabilities(contender, form, request))

    trial = partial(drivers.wrk, contender.url, requests, connections)
    if form == "grpc":
        trial = partial(drivers.grpc_streams, contender.grpc, [request.body for request in requests], connections)
    return Entry(contender.name, trial, contender, check)


def tensor_request(form: str, path: str, batch: Array) -> Request:
    tensor = {"name": "pixels", "datatype": "FP32", "shape": batch.shape}
    octets, numbers = ("Content-Type", "application/octet-stream"), batch.astype(float).round(3)
    match form:
        case "json":
            return Request(path, _json({"inputs": [tensor | {"data": numbers.ravel().tolist()}]}))
        case "nested":
            return Request(path, _json({"pixels": numbers.tolist()}))
        case "binary":
            inputs = [tensor | {"parameters": {"binary_data_size": batch.nbytes}}]
            header = _json({"inputs": inputs, "parameters": {"binary_data_output": True}})
            return Request(
                path, header + batch.tobytes(), (octets, ("Inference-Header-Content-Length", str(len(header))))
            )
        case "grpc":
            message = message_class("InferRequest")(
                model_name=path, inputs=[tensor], raw_input_contents=[batch.tobytes()]
            )
            return Request(path, message.SerializeToString())
    return Request(path, batch.tobytes(), (octets,))


def _probabilities(contender: Contender, form: str, request: Request) -> Array:
    if form == "grpc":
        with grpc.insecure_channel(contender.grpc) as channel:
            reply = message_class("InferResponse").FromString(channel.unary_unary(drivers.GRPC_METHOD)(request.body))
        raw = reply.raw_output_contents
        return np.frombuffer(raw[0], np.float32) if raw else np.array(reply.outputs[0].contents.floats)
    body, headers = drivers.post(contender.url, request)
    if form in ("binary", "raw"):
        return np.frombuffer(body[int(headers.get("Inference-Header-Content-Length", 0)) :], np.float32)
    return np.ravel(json.loads(body) if form == "nested" else json.loads(body)["outputs"][0]["data"])


def _digit_entry(contender: Contender, form: str) -> Entry:
    (path,) = contender.paths[form]
    if form == "pixels":
        images, labels = (part[:BODIES].tolist() for part in _images())
        requests = [Request(path, _json({"images": [image]})) for image in images]
    else:
        chosen = scans.read("test")[::4]
        requests, labels = (
            [Request(path, s.png, (("Content-Type", "image/png"),)) for s in chosen],
            [s.digit for s in chosen],
        )

    def check() -> None:
        digits = [json.loads(drivers.post(contender.url, request)[0])["results"][0]["digit"] for request in requests]
        right = float(np.mean(np.equal(digits, labels)))
        print(f"  {contender.name} reads {right:.1%} of these correctly")
        if right < (0.95 if contender.name == RANVIER else 0.3):
            raise RuntimeError(f"{contender.name} gives wrong answers on {path}")

    return Entry(contender.name, partial(drivers.wrk, contender.url, requests, 64), contender, check)


def _text_entries(ranvier: Contender, spacy: Spacy, model: str, tags: str) -> list[Entry]:
    """Both are credited with the treebank's count of words, however they split the text."""
    sentences = treebank.parts_of_speech("test")
    starts = range(0, len(sentences), SENTENCES_A_TEXT)
    texts = [" ".join(s.text or "" for s in sentences[start : start + SENTENCES_A_TEXT]) for start in starts]
    words = sum(len(sentence.words) for sentence in sentences)
    requests = [Request("/v1/text/tag", _json({"texts": [text], "model": model})) for text in texts]

    def check() -> None:
        found = sum(len(json.loads(drivers.post(ranvier.url, r)[0])["results"][0]["tokens"]) for r in requests)
        if not 0.98 < found / words < 1.02:
            raise RuntimeError(f"{model} tagged {found} words of {words}")

    def over_http(seconds: int) -> Measurement:
        return Measurement(drivers.wrk(ranvier.url, requests, 16, seconds).per_second * words / len(texts))

    def in_spacy(batch_size: int, seconds: int) -> Measurement:
        return Measurement(words / spacy.ask(tags, texts, batch_size)["seconds"])

    return [
        Entry(RANVIER, over_http, ranvier, check),
        *(Entry(SPACY, partial(in_spacy, size)) for size in (4, 16, 256)),
    ]


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
