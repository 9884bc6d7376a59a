"""Each limit gives its refusal before the work is done, and below the limits memory stays bounded."""

import contextlib
import gzip
import json
import select
import socket
import struct
import urllib.error
import urllib.request
import zlib

import pytest
from PIL import Image

from ranvier.settings import MIB, bundled_models
from support.pictures import digit, saved
from support.servers import Server, assert_refused, first_output, load, request, tensor, until

INFER, CLASSIFY = "/v2/models/double/infer", "/v1/digits/classify"


@pytest.fixture(scope="module")
def default_limits(launcher, zoo_folder):
    """Nothing sent to this server may take it far past its size at rest."""
    with Server(launcher, models=f"{zoo_folder / 'double'},{bundled_models()}") as server:
        at_rest = server.peak_memory()
        yield server
        assert server.peak_memory() < at_rest + 250 * MIB
        assert first_output(server.infer("double", tensor([1, 1, 1]))) == [2, 2, 2]


@pytest.fixture(scope="module")
def tight(launcher, zoo_folder):
    limits = {"stall_seconds": 1, "max_body_bytes": 8 * MIB, "max_buffered_bytes": 16 * MIB, "max_queue": 4}
    with Server(launcher, models=zoo_folder, deadline_seconds=3, **limits) as server:
        yield server


def png_claiming(side):
    content = bytearray(saved(Image.new("L", (1, 1))))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.parametrize("path", [INFER, CLASSIFY, "/classify"])
def test_a_body_that_is_declared_too_large_is_refused_unread(default_limits, path):
    with default_limits.connect() as connection:
        assert_refused(connection.send(request(path, length=64 * MIB + 1)).reply(), 413, "67,108,864")


def test_a_client_that_sends_it_all_anyway_still_sees_the_refusal(default_limits):
    assert_refused(default_limits.post(INFER, content=bytes(70 * MIB)), 413)
    assert_refused(default_limits.post(INFER, content=(bytes(MIB) for _ in range(70))), 413)
    with pytest.raises(urllib.error.HTTPError, match="413") as refusal:
        urllib.request.urlopen(default_limits.url + INFER, bytes(70 * MIB))
    refusal.value.close()


def test_what_expands_is_refused(default_limits):
    bomb = gzip.compress(bytes(400 * MIB), 1)
    assert_refused(default_limits.post(INFER, content=bomb, headers={"Content-Encoding": "gzip"}), 413, "expands")
    assert_refused(default_limits.post(CLASSIFY, content=png_claiming(11_000)), 413, "120,000,000")


@pytest.mark.parametrize("path", [INFER, CLASSIFY, "/classify"])
@pytest.mark.parametrize("item", [b"0,", b"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]],"])
def test_too_many_json_values_are_refused_unparsed(default_limits, path, item):
    body = b'{"images":[' + item * (60 * MIB // len(item)) + b"0]}"
    assert_refused(default_limits.post(path, content=body), 413, "2,000,000")


def test_counts_past_their_limits(default_limits):
    assert_refused(default_limits.infer("double", tensor([0] * 2_000_001, [666_667, 3])), 413, "binary")
    assert_refused(default_limits.post("/v1/text/tag", json={"texts": ["a"] * 10_001}), 413, "10,000")
    assert_refused(default_limits.post(CLASSIFY, files=[("image", b"x")] * 10_001), 413, "10,000")
    assert_refused(default_limits.post("/v1/text/tag", json={"texts": ["a" * 500_001] * 2}), 413, "1,000,000")
    deep = json.loads("[" * 200 + "]" * 200)
    assert_refused(default_limits.infer("double", tensor(deep, [1, 3])), 400, "nested over 32 deep")


@pytest.mark.parametrize(
    "text", ["a" * 10**6, "a-" * 500_000, "1." * 500_000, "\u0301" * 10**6, " " * 10**6], ids=range(5)
)
def test_awkward_texts_at_the_limit_are_split_in_linear_time(text):
    from ranvier.inputs.words import split_sentences, split_words

    spans = split_words(text)  # a quadratic pattern would take hours
    assert sum(map(len, split_sentences(text, spans))) == len(spans)
    assert sum(end - start for start, end in spans) == len(text.strip())


def test_headers_past_their_limit(default_limits):
    with default_limits.connect() as connection:
        assert (
            connection.send(request("/livez", b"", f"Cookie: {'a' * 60_000}", method="GET")).reply().status_code == 200
        )
        assert_refused(connection.send(request("/livez", b"", f"Cookie: {'a' * 66_000}", method="GET")).reply(), 431)


@pytest.mark.parametrize(
    "sent", [request(INFER, b"{", length=100), request(INFER, b"5\r\nab", "Transfer-Encoding: chunked")]
)
def test_a_stalled_upload_times_out(tight, sent):
    with tight.connect() as connection:
        assert_refused(connection.send(sent).reply(), 408, "1 s")
        assert connection.is_closed()


def test_uploads_together_stay_within_the_memory_limit(tight):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(tight.connect()) for _ in range(6)]
        for connection in connections:
            connection.send(request(INFER, bytes(7 * MIB), length=8 * MIB))
        assert tight.metric("ranvier_buffered_bytes") <= 16 * MIB
        replies = [connection.reply() for connection in connections]
    assert {reply.status_code for reply in replies} == {408, 503}
    assert {reply.headers["retry-after"] for reply in replies if reply.status_code == 503} == {"1"}
    until(lambda: tight.metric("ranvier_buffered_bytes") == 0)


def test_a_reply_that_is_never_read_is_given_up(tight):
    with tight.connect() as connection:
        connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.send(request(INFER, bytes(12 * 690_000), "Inference-Header-Content-Length: 0"))
        until(lambda: tight.metric("ranvier_requests_total", status="200", route="/v2/models/{name}/infer"))
        assert tight.metric("ranvier_buffered_bytes") > MIB
        until(lambda: tight.metric("ranvier_buffered_bytes") == 0)


def test_overload_is_refused_and_starves_no_other_model(tight):
    heavy = {"inputs": [tensor([1] * 48, [16, 3])]}
    with load(tight, "/v2/models/heavy/infer", heavy, clients=12) as outcomes:
        until(lambda: outcomes[503] > 20 and outcomes[200] > 5)
        for _ in range(20):
            assert tight.get("/livez").status_code == 200
            assert first_output(tight.infer("double", tensor([1, 1, 1]))) == [2, 2, 2]
        assert tight.metric("ranvier_queue_length", model="heavy") <= 4
    assert set(outcomes) == {200, 503}
    assert tight.metric("ranvier_refusals_total", reason="Unavailable") >= outcomes[503]


def test_a_burst_of_connections_is_not_accepted_one_run_at_a_time(zoo_folder):
    heavy = {"inputs": [tensor([1, 1, 1])]}
    with Server(models=zoo_folder / "heavy", max_batch_rows=1) as server, contextlib.ExitStack() as stack:
        outcomes = stack.enter_context(load(server, "/v2/models/heavy/infer", heavy, clients=8))
        until(lambda: outcomes[200] > 50)
        connections = [stack.enter_context(server.connect()).send(request("/livez", method="GET")) for _ in range(600)]
        runs = outcomes[200]
        assert {connection.reply().status_code for connection in connections} == {200}
        assert outcomes[200] - runs < 200


def test_the_deadline_ends_a_run_that_would_not(tight):
    assert_refused(tight.infer("endless", tensor([10**12], [], datatype="INT64")), 504, "3 s")


@pytest.mark.parametrize("kind", ["text", "photo"])
def test_digits_are_answered_while_long_work_runs(bundled, kind):
    text = request("/v1/text/tag", b"The dog chased a cat. " * 8000)
    long = text if kind == "text" else request(CLASSIFY, saved(digit(3, 7071), compress_level=1))
    with bundled.connect() as connection:
        connection.send(long)
        answered = 0
        while not select.select([connection.socket], [], [], 0)[0]:
            answered += bundled.post(CLASSIFY, content=saved(digit(7))).json()["results"][0]["digit"] == 7
        assert connection.reply().status_code == 200
    assert answered >= 5


@pytest.mark.parametrize(
    "start", [b"GET /livez HTTP/1.1\r\nCookie: ", request(INFER, b"0\r\nA: ", "Transfer-Encoding: chunked")]
)
def test_endless_headers_or_trailers_are_cut_off(tight, start):
    with tight.connect() as connection:
        assert_refused(connection.send(start + b"a" * MIB).reply(), 431)


def test_a_stalled_head_times_out(tight):
    with tight.connect() as connection:
        assert_refused(connection.send(b"POST /v2 HTTP/1.1\r\nHo").reply(), 408)


def test_a_client_that_pipelines_and_never_reads_is_dropped(launcher, zoo_folder):
    with Server(launcher, models=zoo_folder / "double", stall_seconds=1) as server:
        before = server.memory()
        with server.connect() as connection, pytest.raises(ConnectionError):
            connection.send(request("/openapi.json", method="GET") * 500_000)
        assert server.peak_memory() < before + 60 * MIB
