"""The models that the benchmark sends tensors to, and their inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from skl2onnx import to_onnx

from loadtest.environments import FOLDER
from loadtest.peers import churn
from ranvier.runtime.signature import Array, Tensors
from ranvier.settings import bundled_models
from ranvier_training.datasets import mnist

ROWS = 10_000
CHURN = "churn"


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    inputs: tuple[str, ...]  # where there are several, each takes one column
    rows: Callable[[], Array]

    def tensors(self, rows: Array) -> Tensors:
        return dict(zip(self.inputs, map(np.ascontiguousarray, np.hsplit(rows, len(self.inputs))), strict=True))


@cache
def _pixels() -> Array:
    return (mnist.read("t10k")[0].reshape(-1, 784) / np.float32(255)).round(3)


@cache
def _noise(width: int) -> Array:
    return np.random.default_rng(0).standard_normal((ROWS, width), np.float32).round(3)


INT8_MLP = Subject("digits-mlp", "int8 MLP", ("pixels",), _pixels)
FLOAT_MLP = Subject("float-mlp", "float32 MLP", ("x",), lambda: _noise(640))
COLUMNS = Subject("columns", "16 inputs", tuple(f"feature_{number}" for number in range(16)), lambda: _noise(16))
CNN = Subject("digits-cnn", "CNN", ("pixels",), _pixels)


@cache
def generated_models() -> Path:
    """A scikit-learn pipeline, and two float32 networks, 640-320-12 and 16-64-12, of which only the cost counts."""
    (folder := FOLDER / "models" / CHURN / "1").mkdir(parents=True, exist_ok=True)
    onnx.save(to_onnx(churn.trained(), churn.customers(1, 0), options={"zipmap": False}), folder / "model.onnx")
    for subject, hidden in ((FLOAT_MLP, 320), (COLUMNS, 64)):
        folder = FOLDER / "models" / subject.name / "1"
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(_mlp(subject, hidden), folder / "model.onnx")
    return FOLDER / "models"


def model_file(name: str) -> Path:
    return next(
        file for models in (bundled_models(), generated_models()) for file in models.glob(f"{name}/*/model.onnx")
    )


def session(model: str, device: str = "cpu") -> Any:
    return session_of(model_file(model), device)


@cache
def session_of(file: Path, device: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options, [f"{device.upper()}ExecutionProvider"])


def _mlp(subject: Subject, hidden: int) -> onnx.ModelProto:
    width, random, names = subject.rows().shape[1], np.random.default_rng(0), subject.inputs
    inputs = ", ".join(f"float[N,{width // len(names)}] {name}" for name in names)
    joined = f"Concat<axis=1>({', '.join(names)})" if len(names) > 1 else f"Identity({names[0]})"
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]> mlp ({inputs}) => (float[N,12] probabilities) {{
            rows = {joined}  sums = Gemm(rows, w1, b1)  hidden = Relu(sums)  scores = Gemm(hidden, w2, b2)
            probabilities = Softmax(scores)
        }}"""
    )
    for name, shape in {"w1": (width, hidden), "b1": (hidden,), "w2": (hidden, 12), "b2": (12,)}.items():
        weights = random.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    return model
