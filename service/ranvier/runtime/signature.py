"""What a model takes and gives, in the Open Inference Protocol's terms."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ranvier.errors import BadInput

Array: TypeAlias = NDArray[Any]
Tensors: TypeAlias = dict[str, Array]
Shape: TypeAlias = tuple[int, ...]

ANY_SIZE = -1
MOST_DIMENSIONS = 32
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BYTES": np.dtype(object),  # of str: ONNX strings are UTF-8 text
}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}


@dataclass(frozen=True)
class TensorSpec:
    name: str
    datatype: str
    shape: Shape | None  # None where the model does not even state the rank

    def check(self, datatype: str, shape: Shape) -> None:
        if datatype != self.datatype:
            raise BadInput(f"input '{self.name}' has datatype {datatype[:20]}; expected {self.datatype}")
        expected = self.shape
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


@dataclass(frozen=True, eq=False)
class Signature:
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    unmergeable: str | None = "not checked"  # why rows of different requests must not share a run
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # class names, by output

    def demand(self, shapes: Sequence[Shape]) -> Demand:
        """`shapes` are those of the inputs, in the model's order."""
        rows = shapes[0][0] if shapes and shapes[0] else 1
        elements, has_equal_rows, row_shapes = 0, True, []
        for shape in shapes:
            elements += math.prod(shape)
            has_equal_rows = has_equal_rows and shape[:1] == (rows,)
            row_shapes.append(shape[1:])
        if self.unmergeable or not has_equal_rows:
            return Demand(rows, elements, None)
        positions = rows
        for axis in self._open_axes:
            positions *= shapes[0][axis]
        # Requests of other shapes run apart: padding them to match could change an answer.
        return Demand(rows, elements, tuple(row_shapes), positions)

    def demand_of(self, tensors: Tensors) -> Demand:
        return self.demand([tensors[name].shape for name in self.inputs])

    @cached_property
    def _open_axes(self) -> list[int]:
        first, *_ = self.inputs.values()
        return [axis for axis, size in enumerate(first.stated_shape) if axis and size == ANY_SIZE]
