"""No input gives a 500, a hang or a crash."""

import json
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from loadtest.processes import TOOLS
from support.graphs import ONNX_TYPES
from support.pictures import digit, saved

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
)
PARAMETERS = st.dictionaries(st.sampled_from(["binary_data_size", "binary_data", "classification", "timeout"]), SCALARS)
FIELDS = {
    "datatype": st.sampled_from(list(ONNX_TYPES)),
    "shape": st.lists(st.integers(-1, 3)),
    "parameters": PARAMETERS,
}


def changed(valid, near):
    """The valid object with a field or two replaced, by a near miss or by anything."""
    change = st.sampled_from([*valid, *near]).flatmap(lambda key: st.tuples(st.just(key), near.get(key, JSON) | JSON))
    return st.lists(change, max_size=2).map(lambda changes: valid | dict(changes))


TENSOR = changed({"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}, FIELDS)
OUTPUTS = st.lists(changed({"name": "y"}, {"parameters": PARAMETERS}), max_size=2)


def assert_orderly(reply):
    assert reply.status_code in (200, 400, 404, 413, 504), reply.text
    assert reply.status_code == 200 or reply.json()["error"]


@settings(max_examples=250)
@given(
    TENSOR.flatmap(lambda t: changed({"inputs": [t]}, {"outputs": OUTPUTS, "parameters": PARAMETERS, "id": JSON})),
    st.binary(max_size=12),
)
def test_inference_requests(zoo, body, binary):
    header = json.dumps(body).encode()
    assert_orderly(zoo.post("/v2/models/double/infer", content=header))
    headers = {"Inference-Header-Content-Length": str(len(header))}
    assert_orderly(zoo.post("/v2/models/double/infer", content=header + binary, headers=headers))


@settings(max_examples=60)
@given(
    st.sampled_from(["images", "texts", "tokens"]),
    st.lists(JSON, max_size=3),
    st.dictionaries(st.sampled_from(["model", "preview"]), JSON),
)
def test_task_requests(bundled, field, inputs, options):
    path = "/v1/digits/classify" if field == "images" else "/v1/text/tag"
    assert_orderly(bundled.post(path, content=json.dumps({field: inputs} | options)))


@settings(max_examples=60)
@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=70)),
    st.sampled_from(["classify", "read", "reconstruct"]),
)
def test_any_pixels_get_an_answer(bundled, pixels, route):
    assert bundled.post(f"/v1/digits/{route}", json={"images": [pixels.tolist()]}).status_code == 200


@pytest.mark.parametrize("form", ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF"])
def test_damaged_image_files(bundled, form):
    random, files = np.random.default_rng(0), []
    for _ in range(60):
        content = np.frombuffer(saved(digit(4, 40), form), np.uint8).copy()
        content[random.integers(min(len(content), 200), size=2)] = random.integers(128, size=2)
        files.append(("image", content.tobytes()))
    assert_orderly(bundled.post("/v1/digits/classify", files=files))


def test_the_openapi_document_holds(bundled, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "8", "--phases", "examples,fuzzing", "--no-color"]
    command = [TOOLS / "schemathesis", "run", f"{bundled.url}/openapi.json", *options]
    finished = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert finished.returncode == 0, finished.stdout[-4000:]
