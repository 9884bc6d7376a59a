"""Small questions about an ONNX graph."""

import copy
from collections.abc import Iterator

import onnx
import onnx.inliner


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy without local functions, in which any operator could hide."""
    return onnx.inliner.inline_local_functions(model) if model.functions else copy.deepcopy(model)


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for body in subgraphs(node):
            yield from all_nodes(body)


def names_read_inside(node: onnx.NodeProto) -> set[str]:
    """A branch or a loop's body may read any tensor around it, without listing it as an input."""
    bodies = subgraphs(node)
    returned = {value.name for body in bodies for value in body.output}
    return returned | {name for body in bodies for inner in all_nodes(body) for name in inner.input}


def from_values(graph: onnx.GraphProto, sources: set[str]) -> set[str]:
    """The tensors that depend on the values of the sources, and not only on their shapes."""
    reached = set(sources)
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and not reached.isdisjoint({*node.input, *names_read_inside(node)}):
            reached.update(filter(None, node.output))
    return reached
