"""Follows the rows of a batch through a graph, and raises a Doubt at the first node that may not keep them apart.

Values prove nothing, since a step may combine rows only for values that no trial holds. So the verdict rests on what
each operator is known to do along its axes. Runs at a few batch sizes only supply the shapes.
"""

import math
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import onnx

from ranvier.analysis.counts import ARITHMETIC, Doubt, holds_count
from ranvier.analysis.graphs import all_nodes, names_read_inside, subgraphs
from ranvier.analysis.operators import Step, Trace, operator_of

type Tracer = Callable[[onnx.GraphProto, Trace], Trace]  # runs a loop's body on those inputs

_RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
_KEEP_NUMBERING = (*_RESHAPES, "Add", "Cast", "Concat", "Expand", "Identity", "Mul", "Transpose")
_RANDOM = ("Bernoulli", "Multinomial", "Random")


class Holds(Enum):
    FILLER = auto()  # the same for every row
    DATA = auto()
    PADDED_WORDS = auto()  # as many for each row as the longest has
    ROW_NUMBERS = auto()  # from `arange(rows)`, which exporters use to index each row by itself
    SCRAMBLED_NUMBERS = auto()  # good only for their shape


class Rows(NamedTuple):
    """Where the rows lie in a tensor. Place i along the axis belongs to row `i // stride % rows`."""

    axis: int
    width: int = 1  # places along the axis for each row; more where the batch is folded with heads or steps
    stride: int = 1
    holds: Holds = Holds.DATA


class RowFollower:
    """A tensor has rows, or counts them, or else is the same whatever the batch."""

    def __init__(self, traces: Mapping[int, Trace], opset: int, tracer: Tracer, has_varied_sizes: bool) -> None:
        """`traces` are by batch size, 1 among them. Whether other sizes were varied tells if a -1 can be trusted."""
        self._traces, self._opset, self._tracer, self._has_varied_sizes = traces, opset, tracer, has_varied_sizes
        self.rows: dict[str, Rows] = {}
        self.counts: set[str] = set()
        self._paddings: set[bytes] = set()

    def follow(self, graph: onnx.GraphProto) -> None:
        for node in all_nodes(graph):
            if node.op_type.startswith(_RANDOM):
                raise Doubt(f"{node.op_type} draws random numbers")
        for node in graph.node:
            read = {*node.input, *names_read_inside(node)}
            if read & self.rows.keys() or read & self.counts:
                self._visit(node)

    def _visit(self, node: onnx.NodeProto) -> None:
        kind, outputs, alone = node.op_type, list(filter(None, node.output)), Step(node, self._traces[1], self._opset)
        given = {place: self.rows[name] for place, name in enumerate(node.input) if name in self.rows}
        counted = [place for place, name in enumerate(node.input) if name in self.counts]
        if any(rows.holds is Holds.PADDED_WORDS for rows in given.values()):
            self._check_ignores_padding(alone)
        if kind == "Scan":
            self._follow_scan(alone)
        elif subgraphs(node):
            raise Doubt(f"{kind} branches or loops on its data")
        elif kind in ("Shape", "Size") or (not given and all(p in ARITHMETIC.get(kind, ()) for p in counted)):
            self.counts.update([name for name in outputs if holds_count(node, name, self._traces)])
        elif kind == "Range" and counted == [1] and not given and alone.trace[outputs[0]].tolist() == [0]:
            self.rows[outputs[0]] = Rows(*self._observe(node, outputs[0]), holds=Holds.ROW_NUMBERS)
        else:
            if kind in ("Gather", "GatherND") and len(given) == 2 and given[1].holds is Holds.ROW_NUMBERS:
                self._check_takes_own_row(alone, *given.values())
                given = {1: given[1]._replace(holds=given[0].holds)}
            else:
                self._check_operator(alone, given, counted)
            for name in outputs:
                self.rows[name] = self._rows_of(alone, given, name)

    def _check_operator(self, alone: Step, given: dict[int, Rows], counted: list[int]) -> None:
        node, kind = alone.node, alone.node.op_type
        if (operator := operator_of(node)) is None:
            raise Doubt(f"{kind} is not known to keep rows apart")
        is_filling = kind in ("ConstantOfShape", "Expand", "Tile")
        if any(place not in operator.sizes for place in counted) or not (given or is_filling):
            raise Doubt(f"{kind} computes with the number of rows")
        for place, rows in given.items():
            if place not in operator.data:
                raise Doubt(f"{kind} takes its sizes or settings from the data")
            for trace in self._traces.values():
                rank = len(alone.shape(place))
                if rows.axis in {axis % rank for axis in operator.across(Step(node, trace, self._opset), place)}:
                    is_quantising = kind.startswith("DynamicQuantize")
                    what = "quantises by the range of the whole batch" if is_quantising else "combines all the rows"
                    raise Doubt(f"{kind} {what}")
        pairs_by_place = kind in ("GatherElements", "ScatterElements") or alone.setting("batch_dims")
        if pairs_by_place and (len(given) < len(node.input) or len({rows.axis for rows in given.values()}) > 1):
            raise Doubt(f"{kind} treats a row by its place in the batch")

    def _rows_of(self, alone: Step, given: dict[int, Rows], name: str) -> Rows:
        kind, holds = alone.node.op_type, _holds(alone.node, {rows.holds for rows in given.values()})
        if holds is Holds.PADDED_WORDS:
            self._paddings |= {alone.setting("pad_value")} - {None}
            if given[0][:3] != (0, 1, 1):
                raise Doubt(f"{kind} has a shape that depends on its data")
            return Rows(0, holds=holds)
        axis, width = self._observe(alone.node, name)
        if not given:
            return Rows(axis, width, width, holds)
        (place, first), *_ = given.items()
        stride = first.stride
        if kind in _RESHAPES or (kind, place) == ("ArrayFeatureExtractor", 1):
            if kind == "Reshape" and not self._has_varied_sizes and alone.setting("shape", place=1)[axis] == -1:
                raise Doubt("Reshape cuts the whole batch into rows of another length")
            elements = stride * math.prod(alone.shape(place)[first.axis + 1 :])  # from one row to the next
            stride, rest = divmod(elements, math.prod(alone.trace[name].shape[axis + 1 :]) or 1)
            is_whole = not rest and stride > 0 and width % stride == 0
        else:
            is_whole = {rows[1:3] for rows in given.values()} == {(width, stride)}
        if not is_whole:
            raise Doubt(f"{kind} mixes rows in '{name}'")
        return Rows(axis, width, stride, holds)

    def _observe(self, node: onnx.NodeProto, name: str) -> tuple[int, int]:
        """The one axis of a tensor that grows with the rows, and its size for one row."""
        shapes = {rows: np.shape(trace[name]) for rows, trace in self._traces.items()}
        alone = shapes[1]
        for axis, width in enumerate(alone):
            if width and all(s == (*alone[:axis], width * rows, *alone[axis + 1 :]) for rows, s in shapes.items()):
                return axis, width
        if len(set(map(len, shapes.values()))) > 1:
            raise Doubt(f"{node.op_type} gives '{name}' another shape for one row than for several")
        raise Doubt(f"{node.op_type} combines all the rows into '{name}'")

    def _check_ignores_padding(self, step: Step) -> None:
        kind = step.node.op_type
        is_unchanged = kind == "Identity" or (kind == "Flatten" and step.setting("axis", 1) == 1)
        is_counting = kind == "TfIdfVectorizer" and self._paddings.isdisjoint(step.setting("pool_strings", ()))
        if not (is_unchanged or is_counting):
            raise Doubt(f"{kind} sees the padding that Tokenizer adds to the shorter rows")

    def _check_takes_own_row(self, alone: Step, data: Rows, numbers: Rows) -> None:
        """Each row's indices must be those that it has alone, moved along to its own part of the data."""
        name, is_flat = alone.node.input[1], alone.node.op_type == "Gather"
        own = alone.trace[name]
        axes = [alone.setting("axis", 0) % len(alone.shape())] if is_flat else range(own.shape[-1])
        shift = np.equal(axes, data.axis) * data.width
        is_own = shift.any() and data.stride == data.width and own.min() >= 0 and not alone.setting("batch_dims")
        for rows, trace in self._traces.items():
            expected = np.concatenate([own + row * shift for row in range(rows)], numbers.axis)
            if not (is_own and numbers.stride == numbers.width and np.array_equal(trace[name], expected)):
                raise Doubt(f"{alone.node.op_type} takes from other rows")

    def _follow_scan(self, alone: Step) -> None:
        """The body keeps rows apart at every step if it does so at one, and leaves its states as it found them."""
        node, body, scanned = alone.node, alone.setting("body"), alone.setting("num_scan_inputs")
        axes = [None] * (len(node.input) - scanned) + alone.setting("scan_input_axes", [0] * scanned)
        inputs = list(zip(node.input, [value.name for value in body.input], axes, strict=True))

        def first_step(trace: Trace) -> Trace:
            around = {name: trace[name] for name in names_read_inside(node) if name in trace}
            own = {new: trace[old] if axis is None else trace[old].take(0, axis) for old, new, axis in inputs}
            return self._tracer(body, around | own)

        traces = {rows: first_step(trace) for rows, trace in self._traces.items()}
        inner = RowFollower(traces, self._opset, self._tracer, self._has_varied_sizes)
        inner.rows, inner.counts = dict(self.rows), set(self.counts)
        for old, new, axis in inputs:
            rows, cut = self.rows.get(old), math.inf if axis is None else axis % alone.trace[old].ndim
            if old in self.counts or (rows and rows.axis == cut):
                raise Doubt("Scan steps through the rows")
            if rows:
                inner.rows[new] = rows._replace(axis=rows.axis - (cut < rows.axis))
        inner.follow(body)
        for place, (name, value) in enumerate(zip(node.output, body.output, strict=True)):
            rows, is_state = inner.rows.get(value.name), place < len(inputs) - scanned
            if value.name in inner.counts or (is_state and rows != self.rows.get(node.input[place])):
                raise Doubt("Scan changes how its state holds the rows")
            if rows:
                self.rows[name] = Rows(*self._observe(node, name), rows.stride, rows.holds)


def _holds(node: onnx.NodeProto, given: set[Holds]) -> Holds:
    """What a node's outputs hold, given what its inputs do."""
    if node.op_type == "Tokenizer" or (Holds.PADDED_WORDS in given and node.op_type != "TfIdfVectorizer"):
        return Holds.PADDED_WORDS
    if given <= {Holds.FILLER}:
        return Holds.FILLER
    if given.isdisjoint({Holds.ROW_NUMBERS, Holds.SCRAMBLED_NUMBERS}):
        return Holds.DATA
    if Holds.DATA in given:
        raise Doubt(f"{node.op_type} treats a row by its place in the batch")
    is_kept = node.op_type in _KEEP_NUMBERING and Holds.SCRAMBLED_NUMBERS not in given
    return Holds.ROW_NUMBERS if is_kept else Holds.SCRAMBLED_NUMBERS
