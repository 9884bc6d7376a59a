"""The benchmark's rows on the Open Inference Protocol. Each checks a server's answers before it is timed."""

import json
import socket
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, cycle, islice

import grpc
import numpy as np

from loadtest import drivers
from loadtest.contenders import ALL_ON, BASELINE, KEY, MOSEC, RANVIER, UNDER_BENTOML, Contender
from loadtest.drivers import Measurement, Request
from loadtest.floor import Floor
from loadtest.subjects import CNN, COLUMNS, FLOAT_MLP, INT8_MLP, ROWS, Subject, session
from loadtest.workloads import CONNECTIONS, FLOOR, ON_IDENTICAL, Entry, Ratio, Workload, as_json
from ranvier.protocol import message_class
from ranvier.runtime.signature import Array, Tensors

JSON, BINARY = ("json", "nested"), ("binary", "raw")  # a peer takes one or the other of each pair
MOST_REQUESTS, FEWEST_REQUESTS = 4096, 128  # distinct ones; large requests are fewer, to fit the load's memory
OWN_IDENTICAL = ON_IDENTICAL.format(RANVIER)

Sizes = tuple[int, ...]  # the requests' rows, in turn


def tensor_workloads(contenders: Sequence[Contender], device: str) -> Iterator[Workload]:
    by_name = {contender.name: contender for contender in contenders}
    ranvier = by_name[RANVIER]

    def entries(subject: Subject, forms: Sequence[str], sizes: Sizes, connections: int, *also: str) -> list[Entry]:
        """Of Ranvier, its peers, and those of its other set-ups that are named."""
        return [
            _entry(contender, subject, form, path, sizes, connections)
            for contender in contenders
            if contender.name in also or contender.name not in (ALL_ON, BASELINE, UNDER_BENTOML)
            for form in forms
            for path in contender.paths.get((subject.name, form), ())
        ]

    def one_row(subject: Subject, forms: Sequence[str]) -> list[Entry]:
        identical = _entry(ranvier, subject, forms[0], _path(subject), (1,), CONNECTIONS, is_proxied=False)
        return [*entries(subject, forms, (1,), CONNECTIONS, ALL_ON, UNDER_BENTOML), identical]

    def beside_floor(subject: Subject, rows: int, connections: int, batches: Sizes) -> list[Entry]:
        own = entries(subject, BINARY, (rows,), connections)
        floors = [_floor_entry(subject, rows, batch, connections, device) for batch in batches]
        return [*(own or [_entry(ranvier, subject, "binary", _path(subject), (rows,), connections)]), *floors]

    def over_grpc(subject: Subject) -> list[Entry]:
        mosec = [entry for entry in entries(subject, ["raw"], (1,), CONNECTIONS) if entry.name == MOSEC]
        return entries(subject, ["grpc"], (1,), CONNECTIONS) + mosec

    kept = [Ratio(OWN_IDENTICAL, 0.85), Ratio(OWN_IDENTICAL, 0.7, of=ALL_ON)]
    for mlp in (INT8_MLP, FLOAT_MLP):
        yield Workload(f"{mlp.title}, 1 row JSON", partial(one_row, mlp, JSON), [Ratio(MOSEC, 1.6), *kept])
        yield Workload(f"{mlp.title}, 1 row binary", partial(one_row, mlp, BINARY), [Ratio(MOSEC, 2), *kept])
        mixed = partial(entries, mlp, BINARY, tuple(range(1, 9)), CONNECTIONS)
        yield Workload(f"{mlp.title}, 1 to 8 rows binary", mixed, [Ratio(MOSEC, 2)])
        yield Workload(f"{mlp.title}, 1 row gRPC", partial(over_grpc, mlp), [Ratio(MOSEC, 1.8)])
        alone = partial(entries, mlp, BINARY, (1,), 1, BASELINE)
        yield Workload(f"{mlp.title}, 1 row binary, 1 connection", alone, [Ratio(BASELINE, 1 / 0.65)], "µs")
        large = partial(beside_floor, mlp, 64, 16, (64,))
        yield Workload(f"{mlp.title}, 64 rows binary, 16 connections", large, [Ratio(FLOOR, 0.9), Ratio(MOSEC)])
    large_json = partial(entries, INT8_MLP, JSON, (64,), 16)
    yield Workload(f"{INT8_MLP.title}, 64 rows JSON, 16 connections", large_json, [Ratio(MOSEC)])
    columns = partial(entries, COLUMNS, JSON, (1,), CONNECTIONS)
    yield Workload("16 inputs of one number, JSON", columns, [Ratio(MOSEC, 2)])
    for rows, title in ((1, "1 row"), (16, "16 rows")):
        cnn = partial(beside_floor, CNN, rows, CONNECTIONS, (16, 32))
        yield Workload(f"CNN, {title} binary", cnn, [Ratio(FLOOR, 0.9)])


def tensor_request(form: str, path: str, tensors: Tensors, request_id: str | None = None) -> Request:
    described = [{"name": name, "datatype": "FP32", "shape": array.shape} for name, array in tensors.items()]
    arrays, named = list(tensors.values()), {"id": request_id} if request_id else {}
    octets, raws = ("Content-Type", "application/octet-stream"), [array.tobytes() for array in arrays]
    match form:
        case "json":
            data = [array.astype(float).round(3).ravel().tolist() for array in arrays]
            inputs = [tensor | {"data": own} for tensor, own in zip(described, data, strict=True)]
            return Request(path, as_json(named | {"inputs": inputs}))
        case "nested":
            return Request(
                path, as_json({name: rows.astype(float).round(3).tolist() for name, rows in tensors.items()})
            )
        case "binary":
            sizes = [{"parameters": {"binary_data_size": len(raw)}} for raw in raws]
            inputs = [tensor | size for tensor, size in zip(described, sizes, strict=True)]
            header = as_json(named | {"inputs": inputs, "parameters": {"binary_data_output": True}})
            length = ("Inference-Header-Content-Length", str(len(header)))
            return Request(path, b"".join([header, *raws]), (octets, length))
        case "grpc":
            message = message_class("ModelInferRequest")(
                model_name=path, inputs=described, raw_input_contents=raws, **named
            )
            return Request(path, message.SerializeToString(), (("Content-Type", "application/grpc"),))
    return Request(path, b"".join(raws), (octets,))


def _path(subject: Subject) -> str:
    return f"/v2/models/{subject.name}/infer"


def _batches(subject: Subject, sizes: Sizes) -> list[Tensors]:
    count = max(FEWEST_REQUESTS, min(MOST_REQUESTS, ROWS * len(sizes) // sum(sizes)))
    ends = list(accumulate(islice(cycle(sizes), count)))
    return list(map(subject.tensors, np.split(subject.rows(), ends)[:count]))


@cache
def _requests(subject: Subject, form: str, sizes: Sizes, is_proxied: bool) -> list[Request]:
    """With the model's name for a path."""
    batches = enumerate(_batches(subject, sizes))
    if is_proxied:
        return [tensor_request(form, subject.name, batch, drivers.request_id(n)).proxied(n) for n, batch in batches]
    return [tensor_request(form, subject.name, batch) for _, batch in batches]


def _entry(
    contender: Contender,
    subject: Subject,
    form: str,
    path: str,
    sizes: Sizes,
    connections: int,
    is_proxied: bool = True,
) -> Entry:
    batches, key = _batches(subject, sizes)[:3], (("Authorization", f"Bearer {KEY}"),) * (contender.name == ALL_ON)
    if form == "grpc":
        requests = [tensor_request(form, path, batch, drivers.request_id(0)).proxied(0) for batch in batches]
    else:
        requests = [r._replace(path=path, headers=r.headers + key) for r in _requests(subject, form, sizes, is_proxied)]

    def check() -> None:
        for request, batch in zip(requests, batches, strict=False):
            _check_answer(contender.name, subject, batch, _probabilities(contender, form, request))

    def trial(seconds: int) -> Measurement:
        if form == "grpc":
            return drivers.h2load(contender.grpc, requests[0], len(_ask_grpc(contender, requests[0])), seconds)
        return drivers.wrk(contender.url, requests, connections, seconds)

    return Entry(contender.name if is_proxied else ON_IDENTICAL.format(contender.name), trial, contender, check)


def _floor_entry(subject: Subject, rows: int, batch_rows: int, connections: int, device: str) -> Entry:
    requests = [request._replace(path="/") for request in _requests(subject, "binary", (rows,), True)]
    floor = Floor(session(subject.name, device), len(requests[0].on_the_wire()), rows, batch_rows)

    def check() -> None:
        with floor.serving() as port, socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(requests[0].on_the_wire())
            answer = np.frombuffer(connection.recv(1 << 16).partition(b"\r\n\r\n")[2], np.float32)
        _check_answer(FLOOR, subject, _batches(subject, (rows,))[0], answer)

    def trial(seconds: int) -> Measurement:
        with floor.serving() as port:
            return drivers.wrk(f"http://127.0.0.1:{port}", requests, connections, seconds)

    return Entry(FLOOR, trial, check=check)


def _check_answer(name: str, subject: Subject, batch: Tensors, answer: Array) -> None:
    expected = session(subject.name).run(["probabilities"], batch)[0].ravel()
    if not np.allclose(answer[: expected.size], expected, atol=0.01):
        raise RuntimeError(f"{name} gives a wrong answer with {subject.name}")


def _ask_grpc(contender: Contender, request: Request) -> bytes:
    with grpc.insecure_channel(contender.grpc) as channel:
        reply: bytes = channel.unary_unary(drivers.GRPC_METHOD)(request.body)
    return reply


def _probabilities(contender: Contender, form: str, request: Request) -> Array:
    if form == "grpc":
        reply = message_class("ModelInferResponse").FromString(_ask_grpc(contender, request))
        raw = reply.raw_output_contents
        return np.frombuffer(raw[0], np.float32) if raw else np.array(reply.outputs[0].contents.fp32_contents)
    body, headers = drivers.post(contender.url, request)
    if form in BINARY:
        return np.frombuffer(body[int(headers.get("Inference-Header-Content-Length", 0)) :], np.float32)
    return np.ravel(json.loads(body) if form == "nested" else json.loads(body)["outputs"][0]["data"])
