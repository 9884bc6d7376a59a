"""Whether the shapes of a model's inputs settle what a run costs. Only then can past runs vouch for the next."""

import onnx

from ranvier.analysis.graphs import from_values, inlined, subgraphs
from ranvier.analysis.operators import operator_of


def has_unbounded_cost(model: onnx.ModelProto) -> bool:
    graph = (inlined(model) if model.functions else model).graph
    weights = {tensor.name for tensor in graph.initializer}
    return _values_set_cost(graph, {value.name for value in graph.input} - weights)


def _values_set_cost(graph: onnx.GraphProto, sources: set[str]) -> bool:
    values = from_values(graph, sources)
    for node in graph.node:
        places = [place for place, name in enumerate(node.input) if name in values]
        if node.op_type == "Loop" or (node.op_type == "If" and places):
            return True
        if node.op_type in ("If", "Scan"):
            if any(_values_set_cost(body, values | {value.name for value in body.input}) for body in subgraphs(node)):
                return True
        elif node.op_type not in ("Shape", "Size"):
            operator = operator_of(node)
            if subgraphs(node) or any(operator is None or place not in operator.data for place in places):
                return True
    return False
