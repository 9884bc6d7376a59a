"""Small ONNX models, each with one property that matters to a server."""

import numpy as np
import onnx
from onnx import numpy_helper

ONNX_TYPES = {
    "BOOL": "bool",
    **{f"{sign}INT{bits}": f"{sign.lower()}int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)},
    "FP16": "float16",
    "FP32": "float",
    "FP64": "double",
    "BYTES": "string",
}


def graph(signature, body, opset=17, ir=8, **weights):
    model = onnx.parser.parse_model(f'<ir_version: {ir}, opset_import: ["": {opset}]> test {signature} {{ {body} }}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return model


def scale(factor):
    return graph("(float[N,3] x) => (float[N,3] y)", "y = Mul(x, factor)", factor=np.float32(factor))


def with_ballast(factor, megabytes):
    """`scale`, with weights that take memory and change nothing."""
    body = "wide = MatMul(x, ballast) zero = ReduceMax<axes=[1]>(wide) scaled = Mul(x, factor) y = Add(scaled, zero)"
    ballast = np.zeros((3, megabytes * 2**20 // 12), np.float32)
    return graph("(float[N,3] x) => (float[N,3] y)", body, factor=np.float32(factor), ballast=ballast)


def heavy(layers):
    """Mergeable, and about a third of a millisecond a row for each layer."""
    steps = " ".join(f"h{index + 1} = MatMul(h{index}, mix)" for index in range(layers))
    last = f"y = ReduceMean<axes=[1,2],keepdims=0>(h{layers})"
    body = f"first = MatMul(x, spread) h0 = Reshape(first, square) {steps} {last}"
    weights = {
        "spread": np.ones((3, 256 * 256), np.float32),
        "square": [-1, 256, 256],
        "mix": np.eye(256, dtype=np.float32),
    }
    return graph("(float[N,3] x) => (float[N] y)", body, **weights)


def endless():
    """Loops as many times as it is asked to."""
    loop = "step (int64 i, bool go, float a) => (bool on, float b) { on = Identity(go) b = Add(a, one) }"
    return graph("(int64 x) => (float y)", f"y = Loop<body = {loop}>(x, yes, one)", one=np.float32(1), yes=True)


def echo():
    inputs, outputs = (
        ", ".join(f"{kind}[N,M] {side}_{name}" for name, kind in ONNX_TYPES.items()) for side in ("in", "out")
    )
    return graph(f"({inputs}) => ({outputs})", " ".join(f"out_{name} = Identity(in_{name})" for name in ONNX_TYPES))


ROWS = "(float[N,3] x) => (float[N,3] y)"
ZOO = {
    "double": scale(2),
    "echo": echo(),
    "heavy": heavy(12),
    "endless": endless(),
    "pair": graph(
        "(float[N,3] x, float[N,3] other) => (float[N,3] sum, float[N,3] ratio)",
        "sum = Add(x, other) ratio = Div(x, other)",
    ),
    "sum-of-row": graph("(float[N,3] x) => (float[N] y)", "y = ReduceSum<keepdims=0>(x, axes)", axes=np.array([1])),
    "lookup": graph(
        "(int64[N,1] x) => (float[N,1] y)", "y = Gather(table, x)", table=np.arange(10, dtype=np.float32) * 10
    ),
    "mean-of-row": graph("(float[N,L] x) => (float[N,1] y)", "y = ReduceMean<axes=[1]>(x)"),
    "strings": graph("(string[N] x) => (string[N] y)", "y = Identity(x)"),
    "scalar": graph("(float x) => (float y)", "y = Neg(x)"),
    "fixed": graph("(float[1,3] x) => (float[1,3] y)", "y = Neg(x)"),
    "ancient": graph(
        "(float[N,3] x, float[3] bias) => (float[N,3] y)", "y = Add(x, bias)", 7, 3, bias=np.ones(3, np.float32)
    ),
    "overridable": graph(
        "(float[N,3] x, float[3] bias) => (float[N,3] y)", "y = Add(x, bias)", bias=np.ones(3, np.float32)
    ),
    "centre": graph(ROWS, "mean = ReduceMean<axes=[0]>(x) y = Sub(x, mean)"),
    "running-sum": graph(ROWS, "y = CumSum(x, axis)", axis=np.int64(0)),
    "flat": graph("(float[N,3] x) => (float[M] y)", "y = Reshape(x, flat)", flat=[-1]),
    "quantised": graph(ROWS, "q, step, zero = DynamicQuantizeLinear(x) y = DequantizeLinear(q, step, zero)"),
    # Its rows affect each other only past a value that no trial input reaches.
    "capped": graph(
        ROWS, "top = ReduceMax(x) over = Sub(top, cap) excess = Relu(over) y = Sub(x, excess)", cap=np.float32(1e6)
    ),
}


def save(model, repository, name, version=1, **files):
    """Whole or not at all, as `ranvier train` writes a version."""
    staged = repository / name / f".{version}"
    staged.mkdir(parents=True)
    (staged / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    for file, text in files.items():
        (staged / f"{file}.json").write_text(text)
    return staged.rename(repository / name / str(version))
