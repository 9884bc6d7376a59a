"""Finds values that a model's one-hot encoders know, since by default they refuse any other."""

import math
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ranvier.analysis.graphs import inlined
from ranvier.errors import RanvierError
from ranvier.runtime.graph import set_items
from ranvier.runtime.probes import Categories
from ranvier.runtime.signature import DTYPES, Signature
from ranvier.runtime.tracing import Tracer


def find_categories(model: onnx.ModelProto, signature: Signature) -> Categories:
    """Sends a mark of its own down each column, and sees which encoder it reaches."""
    if not any(node.op_type == "OneHotEncoder" for node in model.graph.node):
        return {}
    model, known = inlined(model), {}
    for node in model.graph.node:
        if node.op_type == "OneHotEncoder":
            (listed,) = [attribute for attribute in node.attribute if attribute.name.startswith("cats_")]
            known[node.input[0]] = [*map(bytes.decode, listed.strings), *listed.ints]
            set_items(node.attribute, [listed, helper.make_attribute("zeros", 1)])
    marks, inputs = count(1), {}
    columns: dict[Any, tuple[str, int]] = {}
    for name, spec in signature.inputs.items():
        shape = tuple(map(abs, spec.stated_shape))
        own = np.fromiter(marks, np.int64, math.prod(shape))
        inputs[name] = (own.astype(str) if spec.datatype == "BYTES" else own).astype(DTYPES[spec.datatype])
        columns |= {mark: (name, place) for place, mark in enumerate(inputs[name].tolist())}
        inputs[name] = inputs[name].reshape(shape)
    try:
        trace = Tracer(model).trace(inputs)
    except RanvierError:
        return {}
    arrived = [(mark, values) for name, values in known.items() for mark in trace[name].ravel().tolist()]
    return {columns[mark]: values for mark, values in arrived if mark in columns and values}
