"""What ONNX Runtime runs, we serve, with the same answer."""

import json

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import tritonclient.grpc
import tritonclient.http

from loadtest.processes import free_port
from ranvier.runtime.signature import DATATYPES
from support import graphs
from support.graphs import ROWS, graph
from support.servers import Server, assert_no_fault, assert_refused, first_output, ranvier, tensor

X, BIAS = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([10, 20, 30])
OPTIONAL = """has = OptionalHasElement(bias) y = If(has) <
    then_branch = a () => (float[N,3] sum) { given = OptionalGetElement(bias) sum = Add(x, given) },
    else_branch = b () => (float[N,3] same) { same = Identity(x) } >"""
BRANCHES = """y = If(yes) <then_branch = a () => (float[N,3] p) { p = Softmax<axis=1>(x) },
    else_branch = b () => (float[N,3] q) { q = Neg(x) } >"""
CASES = {  # a model, and the inputs to try
    "default": (graphs.ZOO["overridable"], [{"x": X}, {"x": X, "bias": BIAS}, {"x": X}]),
    "optional": (
        graph("(float[N,3] x, optional(float[3]) bias) => (float[N,3] y)", OPTIONAL, 18),
        [{"x": X}, {"bias": BIAS, "x": X}],
    ),
    "no-inputs": (graph("() => (float[3] y)", "y = Neg(bias)", bias=BIAS), [{}]),
    "input-as-output": (graph("(float[N,3] x) => (float[N,3] x, float[N,3] y)", "y = Neg(x)"), [{"x": X}]),
    "weight-as-output": (graph("(float[N,3] x) => (float[N,3] y, float[3] bias)", "y = Neg(x)", bias=BIAS), [{"x": X}]),
    "unused-input": (graph("(float[N,3] x, float[M] z) => (float[N,3] y)", "y = Neg(x)"), [{"x": X, "z": BIAS}]),
    "any-rank": (
        graph("(float[] x) => (float[] y)", "y = Neg(x)"),
        [{"x": X}, {"x": X[None]}, {"x": np.array(X[0, 0])}],
    ),
    "empty-rows": (graphs.ZOO["mean-of-row"], [{"x": X[:, :0]}]),
    "empty-output": (graph("(float[N,3] x) => (int64[2,M] y)", "y = NonZero(x)"), [{"x": X}, {"x": 0 * X}]),
    "wrong-declaration": (graph("(float[N,3] x) => (float[N,N] y)", "t = Transpose(x) y = MatMul(t, x)"), [{"x": X}]),
    "odd-names": (
        graph('(float[N,3] "a/b:0 %s") => (float[N,3] "é %d")', '"é %d" = Neg("a/b:0 %s")'),
        [{"a/b:0 %s": X}],
    ),
    "scalar-string": (graph("(string x) => (string y)", "y = Identity(x)"), [{"x": np.array("é", object)}]),
    "broadcast": (graphs.ZOO["pair"], [{"x": X, "other": X[:1]}]),
}
SERVED = {
    "fixed": graphs.ZOO["fixed"],
    "bf16": graph("(bfloat16[N,2] x) => (bfloat16[N,2] y)", "f = Cast<to=1>(x) n = Neg(f) y = Cast<to=16>(n)"),
    "branches": graph(ROWS, BRANCHES, yes=True),
    "lower": graph("(string[N] x) => (string[N] y)", 'y = StringNormalizer<case_change_action="LOWER">(x)'),
    "labelled": graphs.scale(1),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    for name, model in ({name: case[0] for name, case in CASES.items()} | SERVED).items():
        graphs.save(model, folder, name)
    (folder / "branches/config.pbtxt").write_text(
        'max_batch_size: 8 input { name: "x" dims: [1, 3] reshape { shape: [3] } }'
    )
    (folder / "labelled/config.pbtxt").write_text('output { name: "y" dims: [3] label_filename: "labels.txt" }')
    (folder / "labelled/labels.txt").write_bytes(b"ant \r\nbee\t\r\ncat \r\n")
    with Server(models=folder, grpc_port=free_port()) as server:
        yield server
        assert_no_fault(server)


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_onnx_runtime_s(server, name):
    model, feeds = CASES[name]
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for feed in feeds:
        inputs = [tensor(x.ravel().tolist(), x.shape, own, DATATYPES[x.dtype]) for own, x in feed.items()]
        assert (reply := server.infer(name, *inputs)).status_code == 200, reply.text
        expected = [
            (list(y.shape), [None if v != v else v for v in y.ravel().tolist()]) for y in session.run(None, feed)
        ]
        assert [(y["shape"], y["data"]) for y in reply.json()["outputs"]] == [
            (s, pytest.approx(d)) for s, d in expected
        ]


def test_an_override_reaches_no_neighbour(server):
    plain, overriding = [tensor([0, 0, 0])], [tensor([0, 0, 0]), tensor([5, 5, 5], [3], "bias")]
    replies = server.at_once("/v2/models/default/infer", [{"inputs": each} for each in (plain, overriding, plain)])
    assert [first_output(reply)[0] for reply in replies] == [1, 5, 1]


def test_a_batch_of_one_takes_several_rows_in_turn(server):
    (output,) = server.infer("fixed", tensor(list(range(60)), [20, 3])).json()["outputs"]
    assert (output["shape"], output["data"]) == ([20, 3], [-n for n in range(60)])


@pytest.mark.parametrize("module", [tritonclient.http, tritonclient.grpc])
def test_bf16_is_exact(server, module):
    given = np.array([[1.5, -3e38], [2**-100, 0.1]], ml_dtypes.bfloat16)
    with module.InferenceServerClient(server.grpc if module is tritonclient.grpc else server.url[7:]) as client:
        result = client.infer("bf16", [module.InferInput("x", [2, 2], "BF16").set_data_from_numpy(given)])
    assert result.as_numpy("y").tolist() == (-given).tolist()
    assert first_output(server.infer("bf16", tensor([1.5, 3], datatype="BF16"))) == [-1.5, -3]


def test_a_reshape_in_the_config_reaches_inside_branches(server):
    (output,) = server.infer("branches", tensor([0, 0, 0], [1, 1, 3])).json()["outputs"]
    assert (output["shape"], output["data"]) == ([1, 3], pytest.approx([1 / 3] * 3))


def test_text_is_normalised_without_an_english_locale(server):
    assert first_output(server.infer("lower", tensor(["ÉTÉ", "Cat"], [2], datatype="BYTES"))) == ["été", "cat"]


def test_labels_lose_their_spaces(server):
    best = [{"name": "y", "parameters": {"classification": 2}}]
    assert first_output(server.infer("labelled", tensor([1, 3, 2]), outputs=best)) == [
        "3.000000:1:bee",
        "2.000000:2:cat",
    ]


def test_external_data_may_be_behind_links_but_not_outside_by_name(tmp_path):
    blobs, repository = tmp_path / "blobs", tmp_path / "repository"
    blobs.mkdir()
    onnx.save(graphs.with_ballast(3, 1), blobs / "graph", save_as_external_data=True, location="weights")
    for name, link in (("soft", "symlink_to"), ("hard", "hardlink_to")):
        (repository / name / "1").mkdir(parents=True)
        for own, blob in (("model.onnx", "graph"), ("weights", "weights")):
            getattr(repository / name / "1" / own, link)(blobs / blob)
    for name, location in (("up", "../../../blobs/weights"), ("absolute", str(blobs / "weights"))):
        model = onnx.load(blobs / "graph", "protobuf", load_external_data=False)
        model.graph.initializer[1].external_data[0].value = location
        graphs.save(model, repository, name)
    with Server(models=repository) as server:
        assert [first_output(server.infer(name, tensor([1, 2, 3]))) for name in ("soft", "hard")] == [[3, 6, 9]] * 2
        for name in ("up", "absolute"):
            assert_refused(server.infer(name, tensor([1, 2, 3])), 503, "outside the model's folder")


def test_files_that_share_a_name_are_named_by_their_folders(tmp_path):
    files = {2: tmp_path / "churn/model.onnx", 3: tmp_path / "fraud/onnx/model.onnx"}
    for factor, file in files.items():
        file.parent.mkdir(parents=True)
        onnx.save(graphs.scale(factor), file)
    assert [entry["name"] for entry in json.loads(ranvier("models", *files.values()).stdout)] == ["churn", "fraud"]
    with Server(models=",".join(map(str, files.values()))) as server:
        assert [first_output(server.infer(name, tensor([1, 1, 1])))[0] for name in ("churn", "fraud")] == [2, 3]


@pytest.mark.parametrize("name", ["small.ort", "renamed.onnx", "m/1/model.ort"])
def test_the_ort_format_is_named(tmp_path, name):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "made.ort")
    onnxruntime.InferenceSession(graphs.scale(1).SerializeToString(), options)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "made.ort").rename(tmp_path / name)
    assert ".ort format" in ranvier("serve", tmp_path / name.split("/")[0], "--port", free_port(), check=False).stderr
