"""HTTP itself behaves the same in the lane, after the lane hands a connection over, and under BentoML."""

import json
import time

import pytest

from support.servers import assert_refused, first_output, request, tensor, until

INFER = "/v2/models/double/infer"


def body(value):
    return json.dumps({"inputs": [tensor([value] * 3)]}).encode()


def chunked(content):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (content[:9], content[9:], b""))


@pytest.fixture(params=["fresh", "after a chunked request"])
def connection(request, zoo):
    with zoo.connect() as connection:
        if request.param != "fresh":
            assert first_output(connection.send(CHUNKED).reply()) == [8] * 3
        yield connection


CHUNKED = request(INFER, chunked(body(4)), "Transfer-Encoding: chunked")
SLOW = request("/v2/models/heavy/infer", body(5))


def test_pipelined_replies_keep_their_order(connection):
    requests = [SLOW, request(INFER, body(1)), request("/nowhere", b"abc"), CHUNKED, request(INFER, body(3))]
    connection.send(b"".join(requests))
    replies = [connection.reply() for _ in requests]
    assert [first_output(r)[0] if r.status_code == 200 else r.status_code for r in replies] == [15, 2, 404, 8, 6]


def test_a_thousand_pipelined_requests(connection):
    connection.send(b"".join(request(INFER, body(value)) for value in range(1000)))
    assert [first_output(connection.reply())[0] for _ in range(1000)] == list(range(0, 2000, 2))


@pytest.mark.parametrize("cut", [1, 20, -len(body(1)) - 2, -len(body(1)), -1])
def test_a_request_may_arrive_in_pieces(connection, cut):
    whole = request(INFER, body(1))
    connection.send(whole[:cut])
    time.sleep(0.03)
    assert first_output(connection.send(whole[cut:] + request(INFER, body(2))).reply()) == [2] * 3
    assert first_output(connection.reply()) == [4] * 3


def test_expect_100_continue(connection):
    assert connection.send(request(INFER, b"", "Expect: 100-continue", length=len(body(1)))).reply().status_code == 100
    assert first_output(connection.send(body(1)).reply()) == [2] * 3
    assert_refused(connection.send(request(INFER, b"", "Expect: 100-continue", length=10**10)).reply(), 413)


@pytest.mark.parametrize(("version", "headers"), [("1.0", ()), ("1.1", ("Connection: close",))])
def test_a_client_that_does_not_keep_alive_is_answered_and_closed(connection, version, headers):
    assert first_output(connection.send(request(INFER, body(1), *headers, version=version)).reply()) == [2] * 3
    assert connection.is_closed()


def test_head_has_no_body(connection):
    connection.send(request("/livez", method="HEAD") + request("/readyz", b"", "Connection: close", method="GET"))
    received = b"".join(iter(lambda: connection.socket.recv(4096), b""))
    assert (received.count(b"HTTP/1.1 200"), received.count(b"{")) == (2, 1)


@pytest.mark.parametrize(
    "data",
    [
        b"\x16\x03\x01 not HTTP",
        request(INFER, body(1), "Content-Length: 3"),
        request(INFER, body(1), "Transfer-Encoding: identity"),
        request(INFER, b"zz\r\n", "Transfer-Encoding: chunked"),
        request(INFER, length="-5"),
    ],
)
def test_ambiguous_or_broken_framing_is_refused_and_closed(connection, data):
    assert connection.send(data).reply().status_code == 400
    assert connection.is_closed()


def test_a_caller_that_leaves_frees_what_it_held_and_its_work_is_dropped(zoo):
    rows = json.dumps({"inputs": [tensor([1] * 192, [64, 3])]}).encode()
    before, gone = (
        zoo.metric("ranvier_batch_rows_count", model="heavy"),
        zoo.metric("ranvier_requests_total", status="499"),
    )
    connections = [zoo.connect().send(request("/v2/models/heavy/infer", rows)) for _ in range(20)]
    connections.append(zoo.connect().send(request(INFER, bytes(500_000), length=10**6)))
    until(lambda: zoo.metric("ranvier_buffered_bytes") >= 500_000)
    for connection in connections:
        connection.close()
    until(lambda: zoo.metric("ranvier_buffered_bytes") == zoo.metric("ranvier_queue_length") == 0)
    assert zoo.metric("ranvier_requests_total", status="499") > gone + 5
    assert zoo.metric("ranvier_batch_rows_count", model="heavy") < before + 15
