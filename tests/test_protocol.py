"""The Open Inference Protocol over REST, as JSON and as bytes."""

import gzip
import json
import zlib

import numpy as np
import pytest

from support.servers import ADMIN, assert_refused, first_output, tensor

INFER = "/v2/models/double/infer"
ROW = tensor([1, 2, 3])


def with_binary(server, model, header, raw):
    encoded = json.dumps(header).encode() if header else b""
    headers = {"Inference-Header-Content-Length": str(len(encoded))}
    return server.post(f"/v2/models/{model}/infer", content=encoded + raw, headers=headers)


def binary_input(size, shape=(1, 3), datatype="FP32"):
    return {"name": "x", "datatype": datatype, "shape": shape, "parameters": {"binary_data_size": size}}


def test_describes_the_server_and_its_models(zoo):
    assert zoo.get("/v2/health/live").json()["live"]
    assert zoo.get("/v2/health/ready").json()["ready"]
    assert "binary_tensor_data" in zoo.get("/v2").json()["extensions"]
    assert zoo.get("/v2/models/double/versions/1/ready").json() == {"name": "double", "ready": True}
    assert zoo.get("/v2/models/double").json() == {
        "name": "double",
        "versions": ["1"],
        "platform": "onnxruntime_onnx",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}],
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 3]}],
    }


@pytest.mark.parametrize("data", [[1, 2, 3, 4, 5, 6.5], [[1, 2, 3], [4, 5, 6.5]]])
def test_takes_flat_or_nested_data_and_returns_the_id(zoo, data):
    assert zoo.infer("double/versions/1", tensor(data, [2, 3]), id='a"é', model_name="double").json() == {
        "model_name": "double",
        "model_version": "1",
        "id": 'a"é',
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [2, 3], "data": [2, 4, 6, 8, 10, 13]}],
    }


def test_a_list_called_data_elsewhere_is_not_taken_for_the_input(zoo):
    body = {"id": "100% [sure]", "parameters": {"data": [7, 7, 7]}, "inputs": [ROW]}
    for reply in (zoo.post(INFER, json=body) for _ in range(2)):
        assert (first_output(reply), reply.json()["id"]) == ([2, 4, 6], "100% [sure]")


def test_gives_only_the_chosen_outputs_in_their_order(zoo):
    inputs = tensor([2, 2, 2], name="other"), tensor([2, 4, 6])
    outputs = zoo.infer("pair", *inputs, outputs=[{"name": "ratio"}, {"name": "sum"}]).json()["outputs"]
    assert [(output["name"], output["data"]) for output in outputs] == [("ratio", [1, 2, 3]), ("sum", [4, 6, 8])]
    assert len(zoo.infer("pair", *inputs, outputs=[{"name": "ratio"}]).json()["outputs"]) == 1


def test_nan_and_infinity_are_null_both_ways(zoo):
    reply = zoo.infer("pair", tensor([0, 1, None]), tensor([0, 0, 1], name="other"))
    assert [output["data"] for output in json.loads(reply.text, parse_constant=pytest.fail)["outputs"]] == [
        [0, 1, None],
        [None, None, None],
    ]


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("scalar", tensor([2], []), [-2]),
        ("fixed", ROW, [-1, -2, -3]),
        ("ancient", ROW, [2, 3, 4]),
        ("overridable", ROW, [2, 3, 4]),
    ],
)
def test_serves_unusual_models(zoo, model, given, expected):
    assert first_output(zoo.infer(model, given)) == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "inputs"),
        ({"inputs": 3}, "inputs"),
        ({"inputs": []}, "'x' is missing"),
        ({"inputs": [ROW, ROW]}, "twice"),
        ({"inputs": [ROW | {"name": "q"}]}, "no input 'q'"),
        ({"inputs": [ROW | {"datatype": "FP64"}]}, "expected FP32"),
        ({"inputs": [ROW | {"shape": [3]}]}, "expected [-1, 3]"),
        ({"inputs": [ROW | {"shape": [2, 3]}]}, "3 elements"),
        ({"inputs": [ROW | {"shape": [-1, 3]}]}, "negative"),
        ({"inputs": [ROW | {"shape": [2**62, 3]}]}, "more than any request"),
        ({"inputs": [ROW | {"shape": [1.5, 3]}]}, "shape"),
        ({"inputs": [tensor([], [0, 3])]}, "empty batch"),
        ({"inputs": [tensor([[1, 2, 3, 4], [5, 6]], [2, 3])]}, "differ in length"),
        ({"inputs": [tensor([[1, 2], [3, 4], [5, 6]], [2, 3])]}, "shape [3, 2]"),
        ({"inputs": [tensor([1, "2", 3])]}, "element 1 is a string"),
        ({"inputs": [tensor([1, True, 3])]}, "element 1 is a boolean"),
        ({"inputs": [tensor([1, 1e39, 3])]}, "out of range for FP32"),
        ({"inputs": [ROW | {"data": None}]}, "neither data"),
        ({"inputs": [ROW], "outputs": [{"name": "z"}]}, "no output 'z'; it has y"),
        ({"inputs": [ROW], "id": 5}, "id"),
        ({"inputs": [ROW | {"parameters": {"shared_memory_region": "a"}}]}, "not supported"),
    ],
)
def test_bad_requests_name_their_cause(zoo, body, words):
    assert_refused(zoo.post(INFER, json=body), 400, words)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b'{"inputs": NaN}', b'{"a":' + b"[" * 100_000])
def test_a_body_that_is_no_json_object_is_refused(zoo, body):
    assert_refused(zoo.post(INFER, content=body), 400, "JSON")


def test_integers_are_never_rounded_or_wrapped(zoo):
    assert first_output(zoo.infer("lookup", tensor([3.0], datatype="INT64"))) == [30]
    assert_refused(zoo.infer("lookup", tensor([3.5], datatype="INT64")), 400, "a fraction")
    assert_refused(zoo.infer("lookup", tensor([2**63], datatype="INT64")), 400, "out of range")


def test_unknown_names_are_not_found(zoo):
    assert_refused(zoo.infer("doubel", ROW), 404, "did you mean 'double'")
    assert_refused(zoo.infer("double/versions/2", ROW), 404, "it serves 1")
    assert_refused(zoo.get("/nowhere"), 404, "no route")
    assert_refused(zoo.get(INFER), 405, "takes POST")


@pytest.mark.parametrize("name", ["..", "%2E%2E", "..%2Fdouble", "double%00", "%2Fetc"])
def test_names_never_become_paths(zoo, zoo_folder, name):
    before = sorted(zoo_folder.parent.glob("*.json"))
    assert zoo.post(f"/v2/repository/models/{name}/unload", headers=ADMIN).status_code == 404
    assert zoo.get(f"/static/{name}%2Fsettings.py").status_code == 404
    assert sorted(zoo_folder.parent.glob("*.json")) == before


def test_a_broken_model_is_reported_and_the_rest_are_served(zoo):
    index = {entry["name"]: entry for entry in zoo.post("/v2/repository/index").json()}
    assert (index["double"]["state"], index["broken"]["state"]) == ("READY", "UNAVAILABLE")
    assert "broken" not in [entry["name"] for entry in zoo.post("/v2/repository/index", json={"ready": True}).json()]
    assert_refused(zoo.infer("broken", ROW), 503, "not a complete ONNX model")
    assert "broken: version 1 is not served" in zoo.log


def test_binary_and_json_inputs_mix(zoo):
    header = {"inputs": [tensor([1, 1, 1], name="other"), binary_input(12)]}
    for row in ([1, 2, 3], [4, 5, 6]):
        assert first_output(with_binary(zoo, "pair", header, np.float32(row).tobytes())) == [value + 1 for value in row]


def test_the_raw_form_takes_its_shape_from_its_size(zoo):
    reply = with_binary(zoo, "double", None, np.arange(6, dtype="<f4").tobytes())
    split = int(reply.headers["inference-header-content-length"])
    assert json.loads(reply.content[:split])["outputs"][0]["shape"] == [2, 3]
    assert np.frombuffer(reply.content[split:], "<f4").tolist() == [0, 2, 4, 6, 8, 10]
    assert with_binary(zoo, "strings", None, "héllo".encode()).content.endswith(b"\6\0\0\0h\xc3\xa9llo")


def test_binary_data_must_match_its_shape(zoo):
    assert_refused(with_binary(zoo, "double", {"inputs": [binary_input(8)]}, bytes(8)), 400, "takes 12")
    assert_refused(with_binary(zoo, "double", {"inputs": [binary_input(12)]}, bytes(8)), 400, "takes 12")
    assert_refused(with_binary(zoo, "double", {"inputs": [binary_input(12)]}, bytes(16)), 400, "declare 12")
    assert_refused(with_binary(zoo, "double", None, bytes(13)), 400, "13 bytes")
    for raw, words in ((b"\xff\xff\xff\xffa", "strings"), (b"\1\0\0\0\xff", "UTF-8")):
        assert_refused(with_binary(zoo, "strings", {"inputs": [binary_input(5, [1], "BYTES")]}, raw), 400, words)
    assert_refused(
        zoo.post(INFER, content=b"{}", headers={"Inference-Header-Content-Length": "-1"}), 400, "Inference-Header"
    )


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_compression_both_ways(zoo, coding, compress):
    body = compress(json.dumps({"inputs": [tensor([1] * 3000, [1000, 3])]}).encode())
    headers = {"Content-Encoding": coding, "Accept-Encoding": f"br, {coding};q=0.5"}
    reply = zoo.post(INFER, content=body, headers=headers)
    assert (reply.headers["content-encoding"], first_output(reply)) == (coding, [2] * 3000)
    assert (
        "content-encoding"
        not in zoo.post(INFER, content=body, headers=headers | {"Accept-Encoding": "gzip;q=0"}).headers
    )
    assert_refused(zoo.post(INFER, content=body[:-9], headers=headers), 400, "cut short")


def test_a_large_request_is_answered_whole(zoo):
    rows = np.random.default_rng(0).integers(0, 99, 600_000)
    assert first_output(zoo.infer("double", tensor(rows.tolist(), [200_000, 3]))) == (2 * rows).tolist()


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (",7,8,9", None),
        (",7,8", "299,999 elements"),
        (",7,8,9,10", "300,001 elements"),
        (",7,8,9,", "not valid JSON"),
        (",7,8,9" + " " * 300_000 + ",", "not valid JSON"),
        (",7,,8,9", "not valid JSON"),
        (",7,8,1e39", "out of range"),
        (',7,8,"9"', "a string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_long_list_of_numbers_is_checked_to_its_end(zoo, ending, words):
    numbers = list(range(299_997))
    body = json.dumps({"inputs": [tensor(numbers, [100_000, 3])]}).replace("299996]", f"299996{ending}]")
    reply = zoo.post("/v2/models/double/infer", content=body)
    if words:
        assert_refused(reply, 400, words)
    else:
        assert first_output(reply) == [2 * number for number in (*numbers, 7, 8, 9)]


def test_a_request_s_timeout_stops_its_run(zoo):
    reply = zoo.infer("endless", tensor([10**12], [], datatype="INT64"), parameters={"timeout": 100_000})
    assert_refused(reply, 504, "0.1 s")
    assert first_output(zoo.infer("endless", tensor([4], [], datatype="INT64"))) == [5]
