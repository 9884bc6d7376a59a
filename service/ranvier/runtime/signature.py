"""What a model takes and gives, in the Open Inference Protocol's terms."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from ranvier.errors import BadInput

type Array = NDArray[Any]
type Tensors = dict[str, Array]
type Shape = tuple[int, ...]

ANY_SIZE = -1
MOST_DIMENSIONS = 32
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": np.dtype(bfloat16),
    "BYTES": np.dtype(object),  # of str: ONNX strings are UTF-8 text
}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
MOST_MEASURED_STRINGS = 10_000  # more are never quick, so their lengths need no adding up


def kind_of(dtype: np.dtype[Any]) -> str:
    """NumPy's letter, except that it does not know BF16 for a float."""
    return "f" if dtype.kind == "V" else dtype.kind


@dataclass(frozen=True)
class TensorSpec:
    name: str
    datatype: str
    shape: Shape | None  # None where the model does not even state the rank

    def check(self, datatype: str, shape: Shape, *, has_any_rows: bool = False) -> None:
        if datatype != self.datatype:
            raise BadInput(f"input '{self.name}' has datatype {datatype[:20]}; expected {self.datatype}")
        expected = (ANY_SIZE, *self.shape[1:]) if has_any_rows and self.shape else self.shape
        if expected is not None and (len(shape) != len(expected) or not all(map(_fits, shape, expected))):
            raise BadInput(f"input '{self.name}' has shape {list(shape)}; expected {list(expected)}")

    @property
    def stated_shape(self) -> list[int]:
        return [ANY_SIZE] if self.shape is None else list(self.shape)


def _fits(size: int, expected: int) -> bool:
    return expected in (size, ANY_SIZE)


class Demand(Struct, frozen=True, gc=False):
    """The size of one set of inputs."""

    rows: int
    elements: int
    merge_key: Hashable | None  # inputs with the same key can run as one batch; None runs alone
    positions: int = 0  # such as padded words: the rows times every other size that the first input leaves open
    size_class: Hashable | None = None  # inputs of one class cost about the same for each element; None is unknown


@dataclass(frozen=True, eq=False)
class Signature:
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    optional: dict[str, TensorSpec] = field(default_factory=dict)  # inputs that a caller may leave out
    unmergeable: str | None = "not checked"  # why rows of different requests must not share a run
    takes_one_row: bool = False  # its batch is fixed at 1, so several rows are run in turn
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # class names, by output

    def demand(self, shapes: Sequence[Shape], *, has_optional: bool = False) -> Demand:
        """`shapes` are those of the required inputs, in the model's order."""
        rows = shapes[0][0] if shapes and shapes[0] else 1
        elements, has_equal_rows, row_shapes = 0, True, []
        for shape in shapes:
            elements += math.prod(shape)
            has_equal_rows = has_equal_rows and shape[:1] == (rows,)
            row_shapes.append(shape[1:])
        size_class: Shape = ()
        if self.has_open_sizes or not has_equal_rows:  # cost may grow with the square of such a size
            size_class = tuple([size.bit_length() for s in (row_shapes if has_equal_rows else shapes) for size in s])
        if self.unmergeable or has_optional or not has_equal_rows:
            return Demand(rows, elements, None, 0, None if has_optional else size_class)
        positions = rows
        for axis in self._open_axes:
            positions *= shapes[0][axis]
        # Requests of other shapes run apart: padding them to match could change an answer.
        return Demand(rows, elements, tuple(row_shapes), positions, size_class)

    def demand_of(self, tensors: Tensors) -> Demand:
        demand = self.demand(
            [tensors[name].shape for name in self.inputs], has_optional=len(tensors) > len(self.inputs)
        )
        if not self.has_strings:
            return demand
        strings = [array for array in tensors.values() if array.dtype.kind == "O"]
        if sum([array.size for array in strings]) > MOST_MEASURED_STRINGS:
            return replace(demand, size_class=None)
        return replace(demand, elements=demand.elements + sum([sum(map(len, array.flat)) for array in strings]))

    @cached_property
    def has_open_sizes(self) -> bool:
        """Besides the rows."""
        return any(spec.shape is None or ANY_SIZE in spec.shape[1:] for spec in self.inputs.values())

    @cached_property
    def has_strings(self) -> bool:
        return any(spec.datatype == "BYTES" for spec in (*self.inputs.values(), *self.optional.values()))

    @cached_property
    def _open_axes(self) -> list[int]:
        first, *_ = self.inputs.values()
        return [axis for axis, size in enumerate(first.stated_shape) if axis and size == ANY_SIZE]
