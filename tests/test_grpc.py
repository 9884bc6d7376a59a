"""gRPC as a transport: deadlines, compression, flow control, health, shutdown and abuse."""

import contextlib
import gzip
import json
import shutil
import signal
import subprocess
import time
from collections import Counter

import grpc
import h2.events
import numpy as np
import pytest
from hyperframe.frame import ContinuationFrame, GoAwayFrame, HeadersFrame, PingFrame, RstStreamFrame, SettingsFrame

from loadtest.processes import free_port
from ranvier.settings import MIB
from support.calls import INFER, Http2, framed, headers_for, message, method, numbers
from support.servers import Server, assert_no_fault, until

ONES = message([[1, 1, 1]])
FOR_EVER = message(10**15, "endless", "INT64")
CHECK, SERVING, NOT_SERVING = "/grpc.health.v1.Health/Check", b"\x08\x01", b"\x08\x02"
KEY = (("authorization", "Bearer secret"),)


@pytest.fixture(scope="module")
def tight(zoo_folder):
    limits = {"stall_seconds": 1, "max_body_bytes": 32 * MIB, "max_buffered_bytes": 32 * MIB, "max_queue": 64}
    with Server(models=zoo_folder, grpc_port=free_port(), api_keys="secret", **limits) as server:
        server.client.headers.update(KEY)
        at_rest = server.peak_memory()
        yield server
        assert server.peak_memory() < at_rest + 100 * MIB
        assert_no_fault(server)


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as failure:
        call(*arguments, **options)
    return failure.value.code().name, failure.value.details()


def test_a_message_larger_than_every_window_goes_both_ways(zoo):
    rows = np.arange(6_000_000, dtype=np.float32).reshape(-1, 3)
    with method(zoo) as infer:
        assert np.array_equal(numbers(infer(message(rows))), 2 * rows.ravel())


@pytest.mark.parametrize("way", ["deadline", "cancellation"])
def test_a_run_that_is_no_longer_wanted_is_stopped(zoo, way):
    with method(zoo) as infer:
        if way == "deadline":
            assert refusal(infer, FOR_EVER, timeout=0.2)[0] == "DEADLINE_EXCEEDED"
        else:
            call = infer.future(FOR_EVER)
            until(lambda: zoo.metric("ranvier_buffered_bytes"))
            call.cancel()
        assert numbers(infer(message(3, "endless", "INT64"), timeout=20)) == [4]
    assert zoo.metric("ranvier_buffered_bytes") == 0


def test_the_server_keeps_the_deadline_itself(zoo):
    with Http2(zoo) as client:
        trailers, _ = client.outcome(client.call(framed(FOR_EVER), grpc_timeout="100m"))
    assert (trailers["grpc-status"], trailers["grpc-message"]) == ("4", "no answer within the deadline of 0.1 s")


def test_a_compressed_call_gets_a_compressed_reply(zoo):
    with Http2(zoo) as client:
        stream = client.call(framed(gzip.compress(message(np.ones((500, 3)))), True), grpc_encoding="gzip")
        headers, data = client.outcome(stream)
    assert (headers["grpc-encoding"], headers["grpc-status"], data[0]) == ("gzip", "0", 1)
    assert numbers(gzip.decompress(data[5:])).tolist() == [2] * 1500


def test_a_message_may_come_a_byte_to_a_frame(zoo):
    with Http2(zoo) as client:
        stream = client.open()
        for byte in framed(ONES):
            client.h2.send_data(stream, bytes([byte]))
            client.flush()
        client.h2.end_stream(stream)
        assert numbers(client.outcome(stream)[1][5:]).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("data", "headers", "status", "words"),
    [
        (b"", {}, "3", "ended before its message"),
        (framed(ONES)[:-1], {}, "3", "ended before its message"),
        (framed(ONES) * 2, {}, "3", "one message"),
        (framed(ONES, True), {}, "3", "unknown encoding"),
        (framed(ONES, True), {"grpc_encoding": "gzip"}, "3", "not compressed"),
        (framed(ONES), {"grpc_timeout": "soon"}, "3", "grpc-timeout"),
        (b"\0\xff\xff\xff\xff", {}, "8", "67,108,864"),
        (framed(message([[1, 1, 1]], "dööble")), {}, "5", "d%C3%B6%C3%B6ble"),
        (framed(ONES), {"path": "/inference.GRPCInferenceService/ModelStreamInfer"}, "12", "ModelStreamInfer"),
    ],
)
def test_a_bad_call_is_refused_and_its_connection_goes_on(zoo, data, headers, status, words):
    with Http2(zoo) as client:
        bad, good = client.call(data, **headers), client.call(framed(ONES))
        trailers, _ = client.outcome(bad)
        assert (trailers["grpc-status"], words in trailers["grpc-message"]) == (status, True)
        assert numbers(client.outcome(good)[1][5:]).tolist() == [2, 2, 2]
    assert zoo.metric("ranvier_buffered_bytes") == 0


def test_keep_alive_pings_are_answered_on_an_idle_connection(tight):
    with Http2(tight) as client:
        for number in range(6):
            client.h2.ping(b"%08d" % number)
            assert client.wait_for(h2.events.PingAckReceived).ping_data == b"%08d" % number
            client.events.clear()
            time.sleep(0.3)  # together, longer than a stall


def test_health_needs_no_key(tight):
    with method(tight, CHECK) as check:
        assert check(b"") == check(b"\n\x08liveness") == SERVING
        assert refusal(check, b"\n\x05other")[0] == "NOT_FOUND"


def test_grpcurl_needs_no_proto_files(zoo, need):
    need(shutil.which("grpcurl"), "grpcurl")

    def grpcurl(*arguments, given=None):
        command = ["grpcurl", "-plaintext", *(["-d", json.dumps(given)] if given else []), zoo.grpc, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout

    assert grpcurl("list").split() == ["grpc.health.v1.Health", "inference.GRPCInferenceService"]
    assert "rpc ModelInfer" in grpcurl("describe", "inference.GRPCInferenceService")
    assert json.loads(grpcurl(CHECK[1:])) == {"status": "SERVING"}
    inputs = [{"name": "x", "datatype": "FP32", "shape": [1, 3], "contents": {"fp32_contents": [1, 1, 1]}}]
    reply = json.loads(grpcurl(INFER[1:], given={"model_name": "double", "inputs": inputs}))
    assert reply["rawOutputContents"] == ["AAAAQAAAAEAAAABA"]


def test_a_burst_is_answered_or_unavailable(tight):
    with method(tight) as infer:
        calls = [infer.future(message([[1, 1, 1]], "heavy"), metadata=KEY) for _ in range(4000)]
        assert set(Counter(call.code().name for call in calls)) == {"OK", "UNAVAILABLE"}


def test_the_key_is_checked_before_the_message_is_read(tight):
    with Http2(tight) as client:
        assert client.outcome(client.open())[0]["grpc-status"] == "16"
    with method(tight) as infer:
        large = bytes(30 * MIB)
        assert {call.code().name for call in [infer.future(large) for _ in range(20)]} == {"UNAUTHENTICATED"}


def test_messages_share_the_memory_budget_and_the_limits(tight):
    with tight.connect() as upload, method(tight) as infer:
        upload.send(b"POST /v2/models/double/infer HTTP/1.1\r\nAuthorization: Bearer secret\r\n")
        upload.send(b"Content-Length: %d\r\n\r\n%b" % (31 * MIB, bytes(30 * MIB)))
        until(lambda: tight.metric("ranvier_buffered_bytes") >= 30 * MIB)
        assert refusal(infer, bytes(4 * MIB), metadata=KEY)[0] == "UNAVAILABLE"
        assert refusal(infer, bytes(33 * MIB), metadata=KEY)[0] == "RESOURCE_EXHAUSTED"
    until(lambda: tight.metric("ranvier_buffered_bytes") == 0)


def test_a_stalled_message_times_out(tight):
    with Http2(tight) as client:
        client.h2.send_data(stream := client.open(**dict(KEY)), framed(ONES)[:9])
        assert "no progress" in client.outcome(stream)[0]["grpc-message"]


def test_a_reply_that_is_never_read_is_given_up(tight):
    rows = framed(gzip.compress(message(np.random.default_rng(0).integers(2, size=(100_000, 3)))), True)
    with Http2(tight) as client:
        client.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
        client.call(rows, grpc_encoding="gzip", **dict(KEY))
        client.flush()
        until(lambda: tight.metric("ranvier_buffered_bytes"))
        until(lambda: tight.metric("ranvier_buffered_bytes") == 0)


def frames(kind, client):
    head = client.h2.encoder.encode((headers_for(INFER) | dict(KEY)).items())
    if kind == "continuations":
        yield HeadersFrame(1, head)
    for stream in range(1, 60_000, 2):
        if kind in ("resets", "headers"):
            yield HeadersFrame(stream, head, flags=["END_HEADERS"])
        yield from {
            "resets": [RstStreamFrame(stream, 8)],
            "pings": [PingFrame()] * 4,
            "settings": [SettingsFrame()] * 4,
            "continuations": [ContinuationFrame(1, b"\0\1a\1b")],
        }.get(kind, [])


@pytest.mark.parametrize("kind", ["resets", "pings", "settings", "headers", "continuations"])
def test_a_flood_costs_only_its_own_connection(tight, kind):
    with Http2(tight) as client, method(tight) as infer:
        client.flush()
        with contextlib.suppress(ConnectionError):
            client.socket.sendall(b"".join(frame.serialize() for frame in frames(kind, client)))
            while client.socket.recv(1 << 20):  # it times out unless the server hangs up
                pass
        assert numbers(infer(ONES, metadata=KEY)).tolist() == [2, 2, 2]
    assert tight.metric("ranvier_buffered_bytes") == 0


def test_a_server_that_stops_says_so_and_answers_what_it_accepted(zoo_folder):
    with (
        Server(models=zoo_folder, grpc_port=free_port(), drain_seconds=1) as server,
        method(server) as infer,
        method(server, CHECK) as check,
        Http2(server) as idle,
    ):
        idle.flush()
        slow = infer.future(message(np.ones((700, 3)), "heavy"))
        until(lambda: server.metric("ranvier_buffered_bytes"))
        server.process.send_signal(signal.SIGTERM)
        until(lambda: check(b"") == NOT_SERVING)
        assert check(b"\n\x08liveness") == SERVING
        received = b"".join(iter(lambda: idle.socket.recv(1 << 16), b""))
        assert received.endswith(b"".join(GoAwayFrame(last_stream_id=n).serialize() for n in (2**31 - 1, 0)))
        assert numbers(slow.result()).tolist() == [3] * 700
        assert server.process.wait(30) == 0
