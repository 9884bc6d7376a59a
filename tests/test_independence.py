"""A model is merged only if no row can reach another, and ordinary models are."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ranvier.errors import SetupError
from ranvier.runtime.graph import parse
from ranvier.runtime.model import ModelFiles, load_model
from ranvier.runtime.session import Hardware
from ranvier.settings import bundled_models
from support import graphs
from support.servers import Server, first_output, ranvier, tensor

OPEN = "(float[N,T] x) => (float[N,T] y)"
CONSTANTS = {"rare": np.float32(102), "zero": np.int64(0), "one": np.int64(1), "first": [0], "second": [1], "all": [-1]}
RARE = "hit = Equal(x, rare) r = Cast<to=1>(hit) "  # all zeros for any trial input
ROW_COUNT = "shape = Shape(x) n = Gather(shape, zero) "


@pytest.fixture(scope="module")
def why_not(tmp_path_factory):
    path = tmp_path_factory.mktemp("independence") / "model.onnx"

    def reason(model):
        onnx.save(model, path)
        return load_model(ModelFiles("m", 1, path), Hardware()).signature.unmergeable

    return reason


@pytest.mark.parametrize(
    ("body", "weights", "words"),
    [
        (RARE + "y = CumSum(r, zero)", {}, "CumSum combines"),
        (RARE + "s = Softmax<axis=0>(r) y = Mul(s, r)", {}, "Softmax combines"),
        (RARE + "y = Slice(r, all, start, first, all)", {"start": [-(2**62)]}, "Slice combines"),
        (RARE + "y = Pad(r, pads)", {"pads": [1, 0, -1, 0]}, "Pad combines"),
        (RARE + 'y = Einsum<equation="at,bt->at">(r, r)', {}, "Einsum combines"),
        (RARE + "t = Transpose(r) p = MatMul(r, t) y = MatMul(p, r)", {}, "MatMul combines"),
        (RARE + "i = Cast<to=7>(r) y = GatherElements<axis=0>(r, i)", {}, "GatherElements combines"),
        (RARE + "t = Transpose(r) s = Shape(x) y = Reshape(t, s)", {}, "Reshape mixes"),
        (RARE + "y = Trilu(r)", {}, "Trilu combines"),
        ("y = Slice(x, first, end, first)", {"end": [1000]}, "Slice combines"),
        (
            "e = Reshape(x, eights) m = ReduceMean<axes=[1]>(e) d = Sub(e, m) s = Shape(x) y = Reshape(d, s)",
            {"eights": [-1, 8]},
            "Reshape cuts",
        ),
        (ROW_COUNT + "k = Div(n, big) f = Cast<to=1>(k) y = Add(x, f)", {"big": np.int64(100)}, "number of rows"),
        (ROW_COUNT + "k = Max(n, big) f = Cast<to=1>(k) y = Add(x, f)", {"big": np.int64(100)}, "number of rows"),
        (ROW_COUNT + "k = Equal(n, big) f = Cast<to=1>(k) y = Add(x, f)", {"big": np.int64(17)}, "number of rows"),
        (
            RARE + ROW_COUNT + "i = Range(zero, n, one) c = Unsqueeze(i, second) f = Cast<to=1>(c) y = Mul(r, f)",
            {},
            "its place in the batch",
        ),
        (RARE + ROW_COUNT + "i = Range(zero, n, one) j = Mul(i, zero) y = Gather(r, j)", {}, "takes from other rows"),
        ("noise = RandomUniform<shape=[1]>() y = Add(x, noise)", {}, "random"),
    ],
)
def test_rows_that_meet_only_on_rare_values_or_sizes_are_not_merged(why_not, body, weights, words):
    assert words in why_not(graphs.graph(OPEN, body, **CONSTANTS, **weights))


@pytest.mark.parametrize(
    "body",
    [
        RARE + "y = CumSum(r, one)",
        "t = Transpose(x) s = Softmax<axis=0>(t) y = Transpose(s)",
        "flat = Reshape(x, all) e = Exp(flat) s = Shape(x) y = Reshape(e, s)",
        "s = Shape(x) zeros = ConstantOfShape(s) y = Max(x, zeros)",
        ROW_COUNT + "i = Range(zero, n, one) y = Gather(x, i)",
    ],
)
def test_rows_that_are_only_moved_about_are_merged(why_not, body):
    assert why_not(graphs.graph(OPEN, body, **CONSTANTS)) is None


STEPS = [  # each turns `a` into `b`
    *(f"b = {name}(a)" for name in ("Relu", "Transpose", "Trilu")),
    "hit = Equal(a, rare) b = Cast<to=1>(hit)",
    "b = Add(a, x)",
    *(f"b = CumSum(a, {axis})" for axis in ("zero", "one")),
    *(f"b = {name}<axis={axis}>(a)" for name in ("Softmax", "Hardmax", "LpNormalization") for axis in (0, 1)),
    *(f"b = Concat<axis={axis}>(a, a)" for axis in (0, 1)),
    *(f"m = ReduceMax<axes=[{axis}]>(a) b = Sub(a, m)" for axis in (0, 1)),
    *(f"b = Slice(a, all, start, {axis}, all)" for axis in ("first", "second")),
    *(f"b = Reshape(a, {shape})" for shape in ("column", "pairs", "halves", "eights")),
    *(f"b = Tile(a, {times})" for times in ("down", "across")),
    "s = Shape(x) b = Reshape(a, s)",
    "s = Shape(x) n = Slice(s, first, second) to = Concat<axis=0>(n, all) b = Reshape(a, to)",
    "t = Transpose(a) p = MatMul(t, a) b = MatMul(a, p)",
]
SHAPES = {"column": [-1, 1], "pairs": [-1, 2], "halves": [2, -1], "eights": [-1, 8], "down": [2, 1], "across": [1, 2]}


def chained(steps, width):
    body = "a0 = Identity(x) "
    for number, step in enumerate(steps):
        names = {"a": f"a{number}", "b": f"a{number + 1}"} | {
            n: f"{n}_{number}" for n in ["hit", "m", "s", "n", "to", "t", "p"]
        }
        node_by_node = step.replace("(", "( ").replace(")", " )").replace(",", " ,").split()
        body += " ".join(names.get(word, word) for word in node_by_node) + " "
    signature = f"(float[N,{width}] x) => (float[A,B] y)"
    return graphs.graph(signature, f"{body} y = Identity(a{len(steps)})", **CONSTANTS, **SHAPES, start=[-(2**62)])


@settings(max_examples=250)
@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4), st.sampled_from(["T", "4", "8"]))
def test_no_generated_graph_is_merged_unless_its_rows_answer_alike_alone(why_not, steps, width):
    try:
        reason = why_not(model := chained(steps, width))
    except SetupError:
        reason = "it is no model"
    assume(reason is None)
    session, random = onnxruntime.InferenceSession(model.SerializeToString()), np.random.default_rng(0)
    for rows, size in ((2, 4), (4, 2), (6, 12), (16, 5), (9, 1)):
        x = random.choice(np.float32([102, 102, -3, 0.5, 7]), (rows, size if width == "T" else int(width)))
        try:
            (together,) = session.run(None, {"x": x})
        except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
            continue  # a failed run is halved, until each caller is alone
        alone = [session.run(None, {"x": row[None]})[0] for row in x]
        np.testing.assert_allclose(together, np.concatenate(alone), rtol=1e-4, atol=1e-4)


# These loop, or sort their rows by length and back again, so it is their export that checks them.
VOUCHED_FOR = ("fr-en-rnn", "fr-en-transformer", "pos-rnn", "sentiment-rnn")


def test_our_own_networks_pass_without_their_manifests(why_not):
    files = [file for file in bundled_models().glob("*/1/model.onnx") if file.parts[-3] not in VOUCHED_FOR]
    assert {file.parts[-3]: why_not(onnx.load(file)) for file in files} == {file.parts[-3]: None for file in files}


RANDOM = np.random.default_rng(0)
NUMBERS, CLASSES = RANDOM.normal(size=(30, 3)).astype(np.float32), np.arange(30) % 3
WORDS = np.array([["red", "small"], ["green", "large"], ["blue", "small"]] * 10)
CODES = np.array([[70, 5], [80, 6], [90, 5]] * 10)
TEXTS = np.array(["the cat sat", "dogs bark at the cat all day", "?"] * 10)
SCIKIT_LEARN = {
    "words": (make_pipeline(OneHotEncoder(), LogisticRegression()), WORDS, StringTensorType),
    "codes": (make_pipeline(OneHotEncoder(), LogisticRegression()), CODES, Int64TensorType),
    "mixed": (
        make_pipeline(make_column_transformer((StandardScaler(), [0]), (OneHotEncoder(), [1])), LogisticRegression()),
        CODES.astype(np.float32),
        FloatTensorType,
    ),
    "tf-idf": (make_pipeline(TfidfVectorizer(), LogisticRegression()), TEXTS, StringTensorType),
    "bigrams": (make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression()), TEXTS, StringTensorType),
    "neighbours": (KNeighborsClassifier(3), NUMBERS, FloatTensorType),
    "weighted": (KNeighborsRegressor(3, weights="distance"), NUMBERS, FloatTensorType),
}


def in_any_locale(path):
    return parse(path.read_bytes(), path.parent).SerializeToString()


def test_scikit_learn_s_default_exports_are_merged_and_right(tmp_path):
    for name, (estimator, rows, kind) in SCIKIT_LEARN.items():
        given = [("x", kind([None, rows.reshape(30, -1).shape[1]]))]
        onnx.save(to_onnx(estimator.fit(rows, CLASSES), initial_types=given), tmp_path / f"{name}.onnx")
    datatypes = {StringTensorType: "BYTES", Int64TensorType: "INT64", FloatTensorType: "FP32"}
    with Server(models=tmp_path) as server:
        for name, (_, rows, kind) in SCIKIT_LEARN.items():
            bodies = [{"inputs": [tensor(np.ravel(row).tolist(), datatype=datatypes[kind])]} for row in rows[:6]]
            answers = [first_output(reply)[0] for reply in server.at_once(f"/v2/models/{name}/infer", bodies)]
            session = onnxruntime.InferenceSession(in_any_locale(tmp_path / f"{name}.onnx"))
            alone = [session.run(None, {"x": np.reshape(row, (1, -1))})[0].item() for row in rows[:6]]
            assert answers == pytest.approx(alone), name
            assert len(set(alone)) > 1
            assert server.metric("ranvier_batch_rows_count", model=name) == 1, name


def test_an_lstm_with_a_state_gets_its_true_reason_and_a_working_curl(tmp_path):
    signature = "(float[batch,steps,2] x, float[1,batch,4] h) => (float[1,batch,4] y)"
    body = "t = Transpose<perm=[1,0,2]>(x) all, y = LSTM<hidden_size=4>(t, w, r, , , h)"
    weights = {"w": np.ones((1, 16, 2), np.float32), "r": np.ones((1, 16, 4), np.float32)}
    onnx.save(graphs.graph(signature, body, **weights), path := tmp_path / "lstm.onnx")
    report = ranvier("inspect", path).stdout
    assert "input 'h' is fixed at 1, and its batch is on axis 1" in report
    with Server(models=path) as server:
        curl = report.strip().splitlines()[-1].replace("http://127.0.0.1:3000", server.url)
        assert '"outputs"' in subprocess.run(curl, shell=True, capture_output=True, text=True, check=True).stdout
