"""Requests share a run however they differ, and an odd or bad one costs the others nothing."""

import gzip
import json
import time

import numpy as np
import pytest

from loadtest.processes import free_port
from support import graphs
from support.calls import Http2, framed, message, numbers
from support.servers import Server, assert_no_fault, assert_refused, first_output, request, tensor

CALLERS = 16
KEYS = ("first-secret", "second-secret")
WIDE = [f"x{number}" for number in range(16)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With everything on that might be tempted to take requests one at a time."""
    folder = tmp_path_factory.mktemp("sharing")
    inputs = ", ".join(f"float[N,1] {name}" for name in WIDE)
    graphs.save(graphs.graph(f"({inputs}) => (float[N,1] y)", f"y = Sum({', '.join(WIDE)})"), folder, "wide")
    for name in ("double", "pair", "lookup"):
        graphs.save(graphs.ZOO[name], folder, name)
    for name, routing in (
        ("canary", {"traffic": {"1": 50, "2": 50}}),
        ("shadow", {"traffic": {"1": 100}, "shadow": "2"}),
    ):
        for version in (1, 2):
            graphs.save(graphs.scale(2), folder, name, version)
        (folder / name / "routing.json").write_text(json.dumps({"format": 1} | routing))
    with Server(models=folder, grpc_port=free_port(), api_keys=",".join(KEYS), access_log=True) as server:
        server.client.headers["Authorization"] = f"Bearer {KEYS[0]}"
        yield server
        assert_no_fault(server)


def proxied(number, body, *headers, model="double", query=""):
    own = (
        f"Authorization: Bearer {KEYS[number % 2]}",
        f"X-Forwarded-For: 10.0.0.{number}",
        f"X-Request-ID: request-{number}",
        f"traceparent: 00-{number + 1:032x}-{number + 1:016x}-01",
    )
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return request(f"/v2/models/{model}/infer{query}", content, *(own if number % 3 else own[::-1]), *headers)


def rows_of(number):
    return np.full((1 + number % 4, 3), number, np.float32)


def as_json(number):
    return {"id": f"id-{number}", "inputs": [tensor(rows_of(number).ravel().tolist(), rows_of(number).shape)]}


def in_its_own_way(number):
    body, rows = as_json(number), rows_of(number)
    match number % 8:
        case 0:
            return proxied(number, dict(reversed(body.items())), query=f"?cache={number}")
        case 1:
            return proxied(number, json.dumps(body, indent=number).encode(), "Content-Type: text/plain")
        case 2:
            return proxied(number, gzip.compress(json.dumps(body).encode()), "Content-Encoding: gzip")
        case 3:
            content = json.dumps(body).encode()
            return proxied(number, b"%x\r\n%b\r\n0\r\n\r\n" % (len(content), content), "Transfer-Encoding: chunked")
        case 4:
            given = {
                "parameters": {"binary_data_size": rows.nbytes},
                "shape": rows.shape,
                "datatype": "FP32",
                "name": "x",
            }
            header = json.dumps(body | {"inputs": [given]}).encode()
            return proxied(number, header + rows.tobytes(), f"Inference-Header-Content-Length: {len(header)}")
        case 5:
            return proxied(number, body | {"inputs": [tensor(rows.tolist(), rows.shape)], "outputs": [{"name": "y"}]})
        case 6:
            return proxied(number, body | {"parameters": {"timeout": 10**7 + number}}, "Accept-Encoding: gzip")
    return proxied(number, body, "Connection: Upgrade", "Upgrade: h2c")


def fewest_runs(server, model, send):
    """The replies, and their runs. A model's first runs are on a thread, so it is asked more than once."""
    counts = []
    for _ in range(3):
        before = server.metric("ranvier_batch_rows_count", model=model)
        replies = send()
        counts.append(server.metric("ranvier_batch_rows_count", model=model) - before)
    return replies, min(counts)


def assert_own_answers(replies):
    for number, reply in enumerate(replies):
        assert first_output(reply) == (2 * rows_of(number)).ravel().tolist()
        assert (reply.json()["id"], reply.headers["x-request-id"]) == (f"id-{number}", f"request-{number}")


def test_requests_that_have_only_their_model_in_common_take_one_run(server):
    replies, runs = fewest_runs(server, "double", lambda: server.raw_at_once([*map(in_its_own_way, range(CALLERS))]))
    assert_own_answers(replies)
    assert runs == 1
    assert all(f"request-{number}" in server.log for number in range(CALLERS))


def test_so_do_requests_whose_heads_came_first(server):
    heads, _, bodies = zip(*(proxied(n, as_json(n)).partition(b"\r\n\r\n") for n in range(CALLERS)), strict=True)
    replies, runs = fewest_runs(server, "double", lambda: server.raw_at_once(bodies, [h + b"\r\n\r\n" for h in heads]))
    assert_own_answers(replies)
    assert runs == 1


def test_bad_requests_add_no_run(server):
    bad = [
        proxied(1, b'{"inputs": ['),
        proxied(2, {"inputs": [tensor([1, "two", 3])]}),
        proxied(3, {"inputs": [tensor([1, 1e300, 3])]}),
        proxied(4, {"inputs": [tensor([1, 2], [1, 3])]}),
        proxied(5, b"not gzip", "Content-Encoding: gzip"),
        request("/v2/models/double/infer", json.dumps(as_json(6)).encode(), "Authorization: Bearer wrong"),
    ]
    good = [proxied(number, as_json(number)) for number in range(CALLERS)]
    replies, runs = fewest_runs(server, "double", lambda: server.raw_at_once(good[:5] + bad + good[5:]))
    assert [reply.status_code for reply in replies[5:11]] == [400] * 5 + [401]
    assert_own_answers(replies[:5] + replies[11:])
    assert runs == 1


def test_a_request_that_fails_in_the_model_is_found_by_halving(server):
    requests = [proxied(n, {"inputs": [tensor([n], datatype="INT64")]}, model="lookup") for n in (*range(7), 99)]
    replies, runs = fewest_runs(server, "lookup", lambda: server.raw_at_once(requests))
    assert [first_output(reply) for reply in replies[:7]] == [[10 * n] for n in range(7)]
    assert_refused(replies[7], 400, "99")
    assert 1 <= runs <= 3


def test_inputs_in_any_order_and_any_choice_of_outputs_take_one_run(server):
    inputs, choices = [tensor([6, 6, 6]), tensor([2, 2, 2], name="other")], (["sum"], ["ratio"], ["ratio", "sum"])
    bodies = [
        {"inputs": inputs[::way], "outputs": [{"name": n} for n in names]} for names in choices for way in (1, -1)
    ]
    requests = [proxied(number, body, model="pair") for number, body in enumerate(bodies)]
    replies, runs = fewest_runs(server, "pair", lambda: server.raw_at_once(requests))
    assert [[output["data"][0] for output in r.json()["outputs"]] for r in replies[::2]] == [[8], [3], [3, 8]]
    assert [r.json() for r in replies[::2]] == [r.json() for r in replies[1::2]]
    assert runs == 1


def test_requests_of_sixteen_inputs_take_one_run(server):
    bodies = [{"inputs": [tensor([n + place], name=x) for place, x in enumerate(WIDE)]} for n in range(CALLERS)]
    requests = [proxied(number, body, model="wide") for number, body in enumerate(bodies)]
    replies, runs = fewest_runs(server, "wide", lambda: server.raw_at_once(requests))
    assert [first_output(reply) for reply in replies] == [[16 * n + 120] for n in range(CALLERS)]
    assert runs == 1


def test_rest_and_grpc_share_a_run(server):
    def send():
        with Http2(server) as client:
            key = f"Bearer {KEYS[1]}"
            client.outcome(client.call(framed(b""), "/grpc.health.v1.Health/Check"))
            streams = [client.call(framed(message(rows_of(n), id=str(n))), authorization=key) for n in range(8)]
            replies = server.raw_at_once([proxied(n, as_json(n)) for n in range(8)], meanwhile=client.flush)
            return replies, [numbers(client.outcome(stream)[1][5:]).tolist() for stream in streams]

    (replies, answers), runs = fewest_runs(server, "double", send)
    assert_own_answers(replies)
    assert answers == [first_output(reply) for reply in replies]
    assert runs == 1


@pytest.mark.parametrize(("model", "most_runs"), [("canary", 3), ("shadow", 2)])
def test_split_traffic_takes_a_run_for_each_version_and_one_to_compare(server, model, most_runs):
    def send():
        replies = server.raw_at_once([proxied(n, as_json(n), model=model) for n in range(CALLERS)])
        time.sleep(0.1)  # comparisons come after the replies
        return replies

    replies, runs = fewest_runs(server, model, send)
    assert_own_answers(replies)
    assert 2 <= runs <= most_runs
    assert server.metric("ranvier_comparisons_total", model=model, outcome="agreed") >= CALLERS / 2


def test_task_requests_share_a_run_whatever_their_form(bundled):
    path, flower = "/v1/rows/classify", [5.1, 3.5, 1.4, 0.2]
    options = [{}, {"version": 1}, {"version": "1"}, {"model": "iris-perceptron"}, {"top": 3}]
    requests = [request(path, json.dumps({"rows": [flower] * (1 + n)} | own).encode()) for n, own in enumerate(options)]
    requests.append(request(f"{path}?model=iris-perceptron", json.dumps({"rows": [flower] * 6}).encode()))
    replies, runs = fewest_runs(bundled, "iris-perceptron", lambda: bundled.raw_at_once(requests))
    assert [len(reply.json()["results"]) for reply in replies] == [1, 2, 3, 4, 5, 6]
    assert runs == 1
