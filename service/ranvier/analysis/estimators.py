"""What the graph of a scikit-learn, XGBoost or LightGBM export says of the estimator."""

from collections.abc import Sequence
from typing import NamedTuple

import onnx
from onnx import TensorProto, helper, numpy_helper

from ranvier.analysis.graphs import all_nodes

_EXPORTERS = ("skl2onnx", "OnnxMLTools")
_LABEL_TYPES = (TensorProto.STRING, TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL)


class Estimator(NamedTuple):
    is_recognised: bool = False
    classes: Sequence[str] = ()  # in the order of the probabilities
    takes_missing: bool = False  # whether any of it knows what to do with a NaN
    vocabulary: Sequence[str] = ()  # of a DictVectorizer: a name for each number, or NAME=VALUE for a category


def describe_estimator(model: onnx.ModelProto) -> Estimator:
    nodes = list(all_nodes(model.graph))
    return Estimator(
        model.producer_name in _EXPORTERS or any(node.domain == "ai.onnx.ml" for node in nodes),
        _classes(model.graph),
        any(_takes_missing(node, model.producer_name) for node in nodes),
        next((listed(node, "_vocabulary") for node in nodes if node.op_type == "DictVectorizer"), ()),
    )


def listed(node: onnx.NodeProto, word: str) -> list[str]:
    """The values of the node's attribute that has this word in its name."""
    values = (value for each in node.attribute if word in each.name for value in helper.get_attribute_value(each))
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _takes_missing(node: onnx.NodeProto, exporter: str) -> bool:
    """skl2onnx does not record which way scikit-learn's own forests send a NaN, so their answer would be wrong."""
    if node.op_type.startswith("TreeEnsemble"):
        return exporter != "skl2onnx" or "1" in listed(node, "missing_value_tracks_true")
    return node.op_type in ("Imputer", "IsNaN")


def _classes(graph: onnx.GraphProto) -> list[str]:
    """From the last node that names any, since an ensemble's members have classes of their own."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    gives_label = any(output.type.tensor_type.elem_type in _LABEL_TYPES for output in graph.output)
    for node in reversed(graph.node):
        if node.domain == "ai.onnx.ml" and (names := listed(node, "classlabels")):
            return names
        if gives_label and node.op_type == "ArrayFeatureExtractor" and node.input[0] in weights:
            return list(map(str, numpy_helper.to_array(weights[node.input[0]]).ravel().tolist()))
    return []
