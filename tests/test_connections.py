"""HTTP itself, under both launchers."""

import json
import shutil
import socket
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.servers import Server, assert_refused, first_output, request, tensor, until

INFER = "/v2/models/double/infer"


def body(value):
    return json.dumps({"inputs": [tensor([value] * 3)]}).encode()


def chunked(content):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (content[:9], content[9:], b""))


@pytest.fixture
def connection(zoo):
    with zoo.connect() as connection:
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


H2C = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
WITH_TRAILER = chunked(body(7))[:-2].replace(b"9\r\n", b"9;note=a\r\n", 1) + b"Content-Encoding: gzip\r\n\r\n"
OUTCOMES = {  # the first number of the answer, or else the status
    request(INFER, body(1)): 2,
    request(INFER, body(2), *H2C): 4,
    request(INFER, chunked(body(3)), "Transfer-Encoding: chunked", *H2C): 6,
    request(INFER, body(6), "Expect: 100-continue"): 12,
    request(INFER, WITH_TRAILER, "Transfer-Encoding: chunked"): 14,
    b"\r\n" + request(f"http://test{INFER}?a=b", body(8)): 16,
    CHUNKED: 8,
    SLOW: 15,
    request(INFER, b"GET /livez HTTP/1.1\r\n\r\n"): 400,
    request(INFER): 400,
    request("/nowhere", body(1)): 404,
    request(INFER, b"", *H2C, method="GET"): 405,
}


@settings(max_examples=60)
@given(st.lists(st.sampled_from(list(OUTCOMES)), min_size=1, max_size=5), st.data())
def test_the_replies_do_not_depend_on_how_the_bytes_are_split(zoo, requests, data):
    whole = b"".join(requests)
    line_ends = [place for place in range(len(whole)) if b"\r" in whole[max(0, place - 2) : place + 1]]
    cuts = data.draw(st.sets(st.integers(0, len(whole)) | st.sampled_from(line_ends), max_size=12))
    with zoo.connect() as connection:
        connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start, end in pairwise([0, *sorted(cuts), len(whole)]):
            connection.send(whole[start:end])
            time.sleep(0.002)
        for sent in requests:
            while (reply := connection.reply()).status_code == 100:
                assert b"Expect" in sent
            assert (first_output(reply)[0] if reply.status_code == 200 else reply.status_code) == OUTCOMES[sent]


@pytest.mark.parametrize("program", ["curl", "java"])
def test_a_client_that_offers_http_2_is_answered(zoo, need, program):
    need(shutil.which({"java": "javac"}.get(program, program)), program)
    url, java_source = zoo.url + INFER, Path(__file__).parent / "support" / "Post.java"
    arguments = ["--http2", "-d", body(1), "-w", "\n", url, url] if program == "curl" else [java_source, url, body(1)]
    printed = subprocess.run([program, *arguments], capture_output=True, timeout=120, check=True).stdout
    assert [json.loads(line)["outputs"][0]["data"] for line in printed.splitlines()] == [[2] * 3] * 2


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


def test_an_idle_connection_is_closed_after_the_time_that_is_set(zoo_folder):
    with (
        Server(models=zoo_folder / "double", idle_seconds=1) as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection,
    ):
        connection.sendall(b"GET /livez HTTP/1.1\r\nHost: test\r\n\r\n")
        assert b"connection: keep-alive" in connection.recv(1000)
        assert connection.recv(1000) == b""
