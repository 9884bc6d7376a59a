"""What a model takes and gives, in the Open Inference Protocol's terms."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ranvier.errors import BadInput

Array: TypeAlias = NDArray[Any]
Tensors: TypeAlias = dict[str, Array]
Shape: TypeAlias = tuple[int, ...]

ANY_SIZE = -1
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
        if expected is not None and (
            len(shape) != len(expected)
            or any(want not in (ANY_SIZE, size) for size, want in zip(shape, expected, strict=True))
        ):
            raise BadInput(f"input '{self.name}' has shape {list(shape)}; expected {list(expected)}")

    @property
    def stated_shape(self) -> list[int]:
        return [ANY_SIZE] if self.shape is None else list(self.shape)


class Demand(NamedTuple):
    """What one request asks of a model."""

    outputs: tuple[str, ...]
    rows: int
    elements: int
    group: Hashable | None  # requests of one group can run as one batch; None runs alone
    positions: int = 0  # such as padded words: the rows times every other size that the first input leaves open


@dataclass(frozen=True, eq=False)
class Signature:
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    unmergeable: str | None = "not checked"  # why rows of different requests must not share a run
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # class names, by output

    def demand(self, shapes: Sequence[Shape], outputs: tuple[str, ...]) -> Demand:
        """`shapes` are those of the inputs, in the model's order."""
        elements = sum(map(math.prod, shapes))
        rows = shapes[0][0] if shapes and shapes[0] else 1
        if self.unmergeable or any(shape[0] != rows for shape in shapes):
            return Demand(outputs, rows, elements, None)
        positions = math.prod([shapes[0][axis] for axis in self._open_axes])
        # Requests of other shapes run apart: padding them to match could change an answer.
        return Demand(outputs, rows, elements, (outputs, *[shape[1:] for shape in shapes]), positions)

    @cached_property
    def _open_axes(self) -> list[int]:
        first, *_ = self.inputs.values()
        return [axis for axis, size in enumerate(first.stated_shape) if size == ANY_SIZE]

    def demand_of(self, tensors: Tensors, outputs: tuple[str, ...]) -> Demand:
        return self.demand([tensors[name].shape for name in self.inputs], outputs)
