"""Reads an ONNX file, and edits the graph where its edges do not suit a tensor protocol."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ranvier.errors import SetupError
from ranvier.runtime.signature import ANY_SIZE


def parse(content: bytes, folder: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
        onnx.load_external_data_for_model(model, str(folder.resolve()))
    except Exception as error:  # from protobuf, the checker or the file system
        raise SetupError(f"not a complete ONNX model: {error}") from None
    if not model.graph.output:
        raise SetupError("not a complete ONNX model: it has no outputs")
    if model.ir_version >= 4:  # before that, every initialiser had to be listed as an input too
        weights = {tensor.name for tensor in model.graph.initializer}
        set_items(model.graph.input, [value for value in model.graph.input if value.name not in weights])
    return model


def unzip_maps(model: onnx.ModelProto) -> dict[str, list[str]]:
    """scikit-learn's classifiers end by zipping each row of probabilities with the class names.

    Serves the rows themselves, and returns the names by output.
    """
    labels = {}
    outputs = {value.name: value for value in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            classes = helper.get_attribute_value(node.attribute[0])
            labels[node.output[0]] = [name.decode() if isinstance(name, bytes) else str(name) for name in classes]
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
            table = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [None, len(classes)])
            outputs[node.output[0]].type.CopyFrom(table)
    if labels and not any(entry.domain in ("", "ai.onnx") for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", 9))
    return labels


def reshape_edge(model: onnx.ModelProto, name: str, outer: Sequence[int], inner: Sequence[int]) -> None:
    """Makes the input or output that the graph has in shape `inner` appear to callers in shape `outer`."""
    graph = model.graph
    is_input = any(value.name == name for value in graph.input)
    hidden, target = f"{name}/inner", f"{name}/shape"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [hidden if used == name else used for used in names]
    # In a Reshape, 0 copies that dimension from the source; one other may be left to work out.
    source, result = (outer, inner) if is_input else (inner, outer)
    sizes = [0 if axis == 0 and size == ANY_SIZE == source[0] else size for axis, size in enumerate(result)]
    constant = helper.make_node("Constant", [], [target], value=numpy_helper.from_array(np.array(sizes, np.int64)))
    reshape = helper.make_node("Reshape", [name if is_input else hidden, target], [hidden if is_input else name])
    set_items(graph.node, [constant, reshape, *graph.node] if is_input else [*graph.node, constant, reshape])
    edge = next(value for value in (*graph.input, *graph.output) if value.name == name)
    stated = [None if size == ANY_SIZE else size for size in outer]
    edge.type.CopyFrom(helper.make_tensor_type_proto(edge.type.tensor_type.elem_type, stated))
    set_items(graph.value_info, [value for value in graph.value_info if value.name != name])


def set_items(repeated: Any, items: Sequence[Any]) -> None:
    copies = [copy.deepcopy(item) for item in items]
    del repeated[:]
    repeated.extend(copies)
