"""What a model's outputs stand for, which decides when two versions' answers count as the same."""

import re
from collections.abc import Collection
from typing import Literal

import numpy as np
import onnx
from onnx import numpy_helper

type OutputKind = Literal["scores", "vectors", "layer", "numbers"]  # a bare dense layer may be either of the first two

_SCORES = re.compile("logit|score|prob|class", re.IGNORECASE)
_VECTORS = re.compile("embed|vector|hidden|pool|feature|code", re.IGNORECASE)
_ESTIMATES = re.compile("value|variable|regress", re.IGNORECASE)


def output_kinds(model: onnx.ModelProto, labelled: Collection[str]) -> dict[str, OutputKind]:
    makers = {name: node for node in model.graph.node for name in node.output}

    def is_dense(name: str) -> bool:
        if (node := makers.get(name)) and node.op_type in ("Add", "Identity", "Cast"):
            return any(makers[each].op_type in ("Gemm", "MatMul") for each in node.input if each in makers)
        return bool(node and node.op_type in ("Gemm", "MatMul"))

    def kind(name: str) -> OutputKind:
        if name in labelled or _SCORES.search(name) or (name in makers and makers[name].op_type == "LogSoftmax"):
            return "scores"
        if _VECTORS.search(name):
            return "vectors"
        return "layer" if is_dense(name) and not _ESTIMATES.search(name) else "numbers"

    return {output.name: kind(output.name) for output in model.graph.output}


def has_nan_weights(model: onnx.ModelProto) -> bool:
    """As after a training run that diverged. A lone NaN is likelier to be a marker."""
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
    weights = (numpy_helper.to_array(each) for each in model.graph.initializer if each.data_type in floats)
    return any(each.size > 1 and np.isnan(each.min()) for each in weights)
