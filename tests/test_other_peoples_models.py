"""Models as other tools export them, and repositories as Triton keeps them."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ranvier.runtime.signature import DATATYPES
from support import graphs
from support.outside import IS_ALL_REQUIRED
from support.servers import Server, assert_refused, first_output, tensor

CONFIGS = {
    "small-batches": 'platform: "onnxruntime_onnx" max_batch_size: 4 dynamic_batching { preferred_batch_size: [2, 4] }'
    ' instance_group [{ count: 2 kind: KIND_CPU }] parameters [{ key: "a[0]" value: { string_value: "1" } }]'
    ' optimization { execution_accelerators { cpu_execution_accelerator [{ name: "openvino" }] } }'
    ' output [{ name: "y" dims: [3] label_filename: "labels.txt" }]',
    "no-batches": "max_batch_size: 0",
    "pinned": "version_policy: { specific: { versions: [1] } }",
    "reshaped": 'max_batch_size: 8 input [{ name: "x" data_type: TYPE_FP32 dims: [1, 3] reshape: { shape: [3] } }]',
    "stateful": "sequence_batching { max_sequence_idle_microseconds: 5000 }",
    "python": 'backend: "python"',
}


def as_tensor(name, array):
    return tensor(array.ravel().tolist(), list(array.shape), name, DATATYPES[array.dtype])


@pytest.fixture(scope="module")
def triton_repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    for name, config in CONFIGS.items():
        for version in (1, 2):
            graphs.save(graphs.scale(version), folder, name, version)
        (folder / name / "config.pbtxt").write_text(config)
        (folder / name / "labels.txt").write_text("ant\nbee\ncat\n")
    with Server(models=folder) as server:
        yield server


def test_config_sets_the_batch_size(triton_repository):
    for model, expected in (("small-batches", 3), ("no-batches", 10)):
        triton_repository.at_once(f"/v2/models/{model}/infer", [{"inputs": [tensor([1, 2, 3])]}] * 10)
        assert triton_repository.metric("ranvier_batch_rows_count", model=model) == expected


def test_config_sets_versions_labels_and_shapes(triton_repository):
    assert triton_repository.infer("pinned", tensor([1, 2, 3])).json()["model_version"] == "1"
    assert triton_repository.get("/v2/models/pinned/versions/2/ready").status_code == 404
    best = [{"name": "y", "parameters": {"classification": 1}}]
    assert first_output(triton_repository.infer("small-batches", tensor([1, 5, 3]), outputs=best)) == [
        "10.000000:1:bee"
    ]
    assert first_output(triton_repository.infer("reshaped", tensor([1, 2, 3], [1, 1, 3]))) == [2, 4, 6]


@pytest.mark.parametrize(("model", "feature"), [("stateful", "sequence_batching"), ("python", "backend python")])
def test_what_would_change_answers_is_refused_by_name(triton_repository, model, feature):
    assert_refused(triton_repository.infer(model, tensor([1, 2, 3])), 503, feature)


def test_scikit_learn_exports_and_external_data_as_single_files(tmp_path):
    iris = load_iris()
    rows, names = iris.data.astype(np.float32), iris.target_names[iris.target]
    fitted = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, names),
        "forest": RandomForestClassifier(10, random_state=0).fit(rows, iris.target),
    }
    for name, estimator in fitted.items():
        onnx.save(to_onnx(estimator, rows[:1]), tmp_path / f"{name}.onnx")
    onnx.save(
        graphs.with_ballast(3, 1), tmp_path / "outside.onnx", save_as_external_data=True, location="outside.onnx.data"
    )
    with Server(models=",".join(map(str, tmp_path.glob("*.onnx")))) as server:
        assert first_output(server.infer("outside", tensor([1, 2, 3]))) == [3, 6, 9]
        for name, estimator in fitted.items():
            labels, probabilities = server.infer(name, as_tensor("X", rows)).json()["outputs"]
            assert labels["data"] == estimator.predict(rows).tolist()
            assert probabilities["data"] == pytest.approx(estimator.predict_proba(rows).ravel(), abs=1e-5)


@pytest.mark.parametrize(("file", "is_merged"), [("model.onnx", True), ("model_quantized.onnx", False)])
def test_minilm_answers_in_company_as_onnx_runtime_does_alone(need, file, is_merged):
    need(IS_ALL_REQUIRED, "REQUIRE_EVERYTHING, as it downloads a model")
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    random = np.random.default_rng(0)
    sentences = [random.integers(1000, 9000, (1, length)) for length in (6, 6, 6, 11)]
    feeds = [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids} for ids in sentences]
    with Server(models=path) as server:
        bodies = [{"inputs": [as_tensor(*pair) for pair in feed.items()]} for feed in feeds]
        replies = server.at_once(f"/v2/models/{path.stem}/infer", bodies)
        assert server.metric("ranvier_batch_rows_count") == (2 if is_merged else 4)
    session = onnxruntime.InferenceSession(path)
    for feed, reply in zip(feeds, replies, strict=True):
        assert first_output(reply) == pytest.approx(session.run(None, feed)[0].ravel(), abs=1e-4)


def test_the_model_tests_of_the_onnx_package(tmp_path):
    """Every one that ONNX Runtime itself passes, and that has only tensors for inputs and outputs."""
    cases = {}
    for name, model, inputs, expected in _onnx_cases():
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString())
            feed = dict(zip([each.name for each in session.get_inputs()], inputs, strict=True))
            for actual, wanted in zip(session.run(None, feed), expected, strict=True):
                _assert_same(actual, wanted)
        except Exception:
            continue
        graphs.save(model, tmp_path, name)
        cases[name] = feed, expected
    assert len(cases) >= 10
    with Server(models=tmp_path) as server:
        for name, (feed, expected) in cases.items():
            body = json.dumps({"inputs": [as_tensor(*pair) for pair in feed.items()]}).replace("NaN", "null")
            reply = server.post(f"/v2/models/{name}/infer", content=body)
            assert reply.status_code == 200, (name, reply.text)
            for output, wanted in zip(reply.json()["outputs"], expected, strict=True):
                _assert_same(np.array(output["data"], wanted.dtype).reshape(output["shape"]), _as_json_has_it(wanted))


def _onnx_cases():
    from onnx.backend.test.case.model import collect_testcases

    for case in collect_testcases():
        if case.model and all(isinstance(array, np.ndarray) for side in case.data_sets[0] for array in side):
            yield case.name, case.model, *case.data_sets[0]


def _as_json_has_it(array):
    return np.where(np.isinf(array), np.nan, array) if array.dtype.kind == "f" else array


def _assert_same(actual, expected):
    assert actual.shape == expected.shape
    assert (
        np.allclose(actual, expected, 1e-3, 1e-5, equal_nan=True)
        if expected.dtype.kind == "f"
        else (actual == expected).all()
    )
