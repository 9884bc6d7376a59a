"""Small requests cannot take much memory, or hold it for long."""

import contextlib
import json
import socket
import time

import grpc
import numpy as np
import pytest
from PIL import Image

from loadtest.processes import free_port
from ranvier.settings import MIB, bundled_models
from support import graphs
from support.calls import message, method
from support.pictures import encoded
from support.servers import Server, assert_no_fault, assert_refused, first_output, request, tensor, until

BUDGET = 64 * MIB
MODELS = {
    "double": graphs.scale(2),
    "wide": graphs.graph("(float[N,1] x) => (float[N,M] y)", "y = Tile(x, times)", times=[1, 2 * MIB]),
    "greedy": graphs.graph("(int64[1] x) => (float y)", "all = ConstantOfShape(x) y = ReduceSum<keepdims=0>(all)"),
    "square": graphs.graph(
        "(float[N,T,1] x) => (float[N] y)",
        "t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t) y = ReduceMax<axes=[1,2],keepdims=0>(p)",
    ),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    for name, model in MODELS.items():
        graphs.save(model, folder, name)
    models = ",".join(map(str, [folder, bundled_models() / "pos-transformer", bundled_models() / "digits-reader"]))
    limits = {"max_buffered_bytes": BUDGET, "max_run_bytes": BUDGET, "stall_seconds": 2}
    with Server(models=models, grpc_port=free_port(), **limits) as server:
        at_rest = server.peak_memory()
        yield server
        assert server.peak_memory() < at_rest + 4 * BUDGET
        until(lambda: server.metric("ranvier_buffered_bytes") == 0 and server.memory() < at_rest + 40 * MIB)
        assert_no_fault(server)


def test_large_outputs_that_nobody_reads_stay_within_the_budget(server):
    body = json.dumps({"inputs": [tensor([1])], "parameters": {"binary_data_output": True}}).encode()
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(200)]
        for connection in connections:
            connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.send(request("/v2/models/wide/infer", body))
        until(lambda: server.metric("ranvier_requests_total", status="503") > 150)
        assert server.metric("ranvier_buffered_bytes") <= BUDGET + MIB
    until(lambda: server.metric("ranvier_buffered_bytes") == 0)
    assert len(server.post("/v2/models/wide/infer", content=body).content) > 8 * MIB


def test_an_answer_that_could_never_fit_is_refused(server):
    assert_refused(server.infer("wide", tensor([1] * 500, [500, 1])), 413, "the answer")
    bars = Image.fromarray(np.tile(np.pad(np.zeros((24, 4), np.uint8), ((4, 4), (6, 6)), constant_values=255), 60))
    assert_refused(server.post("/v1/digits/read?preview=true", json={"images": [encoded(bars)] * 200}), 413, "memory")


def test_a_run_that_wants_too_much_is_a_logged_and_counted_fault(server):
    long = tensor([0] * 72_000, [1, 6000, 12], server.get("/v2/models/pos-transformer").json()["inputs"][0]["name"])
    for model, given in (("greedy", tensor([10**12], [1], datatype="INT64")), ("pos-transformer", long)):
        datatype = server.get(f"/v2/models/{model}").json()["inputs"][0]["datatype"]
        assert_refused(reply := server.infer(model, given | {"datatype": datatype}), 507, "out of memory")
        assert "/" not in reply.json()["error"]
        until(lambda model=model: f"to {model}/1: the model ran out of memory" in server.log)
        assert server.metric("ranvier_model_failures_total", model=model) == 1
    assert first_output(server.infer("greedy", tensor([1000], [1], datatype="INT64"))) == [0]


def test_rows_that_do_not_fit_together_are_run_apart(server):
    rows = np.arange(12).repeat(2000)  # each takes a quarter of what a run may
    assert first_output(server.infer("square", tensor(rows.tolist(), [12, 2000, 1]))) == [n * n for n in range(12)]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v2/models/double/infer", {"inputs": [1] * 500_000}),
        ("/v2/models/double/infer", {"inputs": [tensor([1], [10**18] * 200_000)]}),
        ("/v2/models/double/infer", {"inputs": [tensor([1, 1, 1])], "outputs": [{"name": "y"}] * 100_000}),
        ("/v1/text/tag", {"texts": [1] * 500_000}),
        ("/v1/text/tag", {"tokens": [[1] * 500_000]}),
        ("/tag", {"texts": [1] * 500_000}),
    ],
    ids=range(6),
)
def test_a_long_list_of_mistakes_gets_a_short_error(server, path, body):
    reply = server.post(path, json=body)
    assert (reply.status_code in (400, 413), len(reply.content) < 1000) == (True, True)


@pytest.mark.parametrize("field", [b"\x2a\x00", b"\x32\x00", b"\x3a\x00"], ids=["inputs", "outputs", "raws"])
def test_a_message_of_millions_of_empty_fields_is_refused_unparsed(server, field):
    with method(server) as infer, pytest.raises(grpc.RpcError, match="10,000 fields"):
        infer(message([[1, 1, 1]]) + field * 15_000_000)


def test_uploads_that_drip_are_timed_out(server):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(8)]
        for connection in connections:
            connection.send(request("/v2/models/double/infer", bytes(7 * MIB), length=8 * MIB))
        until(lambda: server.metric("ranvier_buffered_bytes") == 56 * MIB)
        for _ in range(100):
            if not server.metric("ranvier_buffered_bytes"):
                break
            for connection in connections:
                connection.send(b"0")
            time.sleep(0.1)
        assert server.metric("ranvier_buffered_bytes") == 0
        assert {connection.reply().status_code for connection in connections} == {408}


def test_a_slow_but_steady_upload_is_not(server):
    whole = request("/v2/models/double/infer", bytes(12_000), "Inference-Header-Content-Length: 0")
    with server.connect() as connection:
        for start in range(0, len(whole), 1000):
            connection.send(whole[start : start + 1000])
            time.sleep(0.25)
        assert connection.reply().status_code == 200
