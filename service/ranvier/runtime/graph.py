"""Reads an ONNX file, and edits the graph where its edges do not suit a tensor protocol."""

import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from ranvier.analysis.estimators import listed
from ranvier.analysis.graphs import all_nodes, subgraphs
from ranvier.errors import SetupError
from ranvier.runtime.layout import ORT_FORMAT
from ranvier.runtime.signature import ANY_SIZE
from ranvier.system import UTF8_LOCALE

LARGEST_MODEL = 2**31 - 1  # bytes, which is protobuf's limit


def parse(content: bytes, folder: Path) -> onnx.ModelProto:
    if content[4:8] == b"ORTM":
        raise SetupError(ORT_FORMAT)
    try:
        model = onnx.load_model_from_string(content)
        _load_external_data(model, folder, LARGEST_MODEL - len(content))
    except SetupError, MemoryError:
        raise
    except Exception as error:  # from protobuf or the file system
        raise SetupError(f"not a complete ONNX model: {error}") from None
    if not model.graph.output:
        raise SetupError("not a complete ONNX model: it has no outputs")
    for node in _every_node(model):
        # Its default, en_US.UTF-8, is missing from slim images.
        has_locale = any(attribute.name == "locale" for attribute in node.attribute)
        if node.op_type == "StringNormalizer" and not has_locale:
            node.attribute.append(helper.make_attribute("locale", UTF8_LOCALE))
    return model


def _every_node(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    for part in (model.graph, *model.functions):
        yield from all_nodes(part)


def external_files(path: Path) -> set[str]:
    """The files that hold a model's weights, from its folder. None, for a file that is no model."""
    try:
        return {place.location for _, place in _external_tensors(onnx.load(path, "protobuf", load_external_data=False))}
    except DecodeError:
        return set()


def _external_tensors(model: onnx.ModelProto) -> Iterator[tuple[onnx.TensorProto, ExternalDataInfo]]:
    tensors = list(model.graph.initializer)
    for node in _every_node(model):
        tensors += [tensor for body in subgraphs(node) for tensor in body.initializer]
        tensors += [tensor for attribute in node.attribute for tensor in (attribute.t, *attribute.tensors)]
    for tensor in filter(uses_external_data, tensors):
        place = ExternalDataInfo(tensor)
        if PurePath(place.location).is_absolute() or ".." in PurePath(place.location).parts:
            raise SetupError(f"its external data '{place.location[:100]}' lies outside the model's folder")
        yield tensor, place


def _load_external_data(model: onnx.ModelProto, folder: Path, room: int) -> None:
    """onnx's own loader refuses links, which is how Hugging Face's cache and Kubernetes' volumes hold files."""
    for tensor, place in _external_tensors(model):
        path, start = folder / place.location, place.offset or 0
        left = path.stat().st_size - start
        if not path.is_file() or (size := place.length or left) > left or size < 0:
            raise OSError(f"{place.location} is cut short")
        if (room := room - size) < 0:
            raise SetupError("with its external data, the model is over the limit of 2 GB")
        with path.open("rb") as file:
            file.seek(start)
            tensor.raw_data = file.read(size)
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def unzip_maps(model: onnx.ModelProto) -> dict[str, list[str]]:
    """scikit-learn's classifiers end by zipping each row of probabilities with the class names.

    Serves the rows themselves, and returns the names by output.
    """
    labels = {}
    outputs = {value.name: value for value in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            labels[node.output[0]] = classes = listed(node, "classlabels")
            node.CopyFrom(helper.make_node("Cast", node.input, node.output, to=onnx.TensorProto.FLOAT))
            table = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [None, len(classes)])
            outputs[node.output[0]].type.CopyFrom(table)
    if labels:
        _import_standard_operators(model)
    return labels


def unmap_inputs(model: onnx.ModelProto) -> None:
    """A DictVectorizer takes one map a run. Takes the rows of numbers that it would make in its place."""
    inputs = {value.name: value for value in model.graph.input}
    for node in model.graph.node:
        if node.op_type == "DictVectorizer" and node.input[0] in inputs:
            declared, width = inputs[node.input[0]].type, len(listed(node, "_vocabulary"))
            element = declared.map_type.value_type.tensor_type.elem_type
            declared.CopyFrom(helper.make_tensor_type_proto(element, [None, width]))
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
            _import_standard_operators(model)
            del model.graph.value_info[:]
            for output in model.graph.output:
                for rows in output.type.tensor_type.shape.dim[:1]:
                    rows.Clear()


def _import_standard_operators(model: onnx.ModelProto) -> None:
    if not any(entry.domain in ("", "ai.onnx") for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", 9))


def reshape_edge(model: onnx.ModelProto, name: str, outer: Sequence[int], inner: Sequence[int]) -> None:
    """Makes the input or output that the graph has in shape `inner` appear to callers in shape `outer`."""

    def reshape(source: str, result: str) -> list[onnx.NodeProto]:
        # In a Reshape, 0 copies that dimension from the source; one other may be left to work out.
        before, after = (outer, inner) if source == name else (inner, outer)
        sizes = [0 if axis == 0 and size == ANY_SIZE == before[0] else size for axis, size in enumerate(after)]
        constant = numpy_helper.from_array(np.array(sizes, np.int64))
        return [
            helper.make_node("Constant", [], [f"{name}/shape"], value=constant),
            helper.make_node("Reshape", [source, f"{name}/shape"], [result]),
        ]

    edge, stated = wrap_edge(model, name, reshape), [None if size == ANY_SIZE else size for size in outer]
    edge.type.CopyFrom(helper.make_tensor_type_proto(edge.type.tensor_type.elem_type, stated))


def wrap_edge(model: onnx.ModelProto, name: str, nodes: Callable[[str, str], list[onnx.NodeProto]]) -> Any:
    """Puts nodes between an input or output and the graph, and returns its declaration.

    `nodes` takes the names of their source and their result.
    """
    graph, hidden = model.graph, f"{name}/inner"
    while any(hidden in node.output for node in graph.node):
        hidden += "/inner"
    is_input = any(value.name == name for value in graph.input)
    _rename(graph, name, hidden)
    for node in reversed(nodes(name, hidden)) if is_input else nodes(hidden, name):
        graph.node.insert(0 if is_input else len(graph.node), node)
    return next(value for value in (*graph.input, *graph.output) if value.name == name)


def _rename(graph: onnx.GraphProto, old: str, new: str) -> None:
    """In branches and loops too, which read the tensors around them by name."""
    set_items(graph.value_info, [value for value in graph.value_info if value.name != old])
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]
        for body in subgraphs(node):
            if all(value.name != old for value in (*body.input, *body.initializer)):
                _rename(body, old, new)
                for value in body.output:
                    value.name = new if value.name == old else value.name


def set_items(repeated: Any, items: Sequence[Any]) -> None:
    copies = [copy.deepcopy(item) for item in items]
    del repeated[:]
    repeated.extend(copies)
