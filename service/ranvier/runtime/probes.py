"""Made-up inputs, for warming a model and for finding out how it treats a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from ranvier.errors import BadInput, OutOfMemory
from ranvier.runtime.session import Session
from ranvier.runtime.signature import ANY_SIZE, DATATYPES, DTYPES, Array, Signature, Tensors, TensorSpec, kind_of

type Categories = Mapping[tuple[str, int], Sequence[str | int]]  # by input, and place in its row

LARGEST_PROBE = 229**3  # elements that its open sizes multiply to
LONGEST_LISTED = 64  # values of an input, in an example
_WORDS = np.array(["the", "cat sat", "a", "1", "on a mat"], object)


@dataclass(frozen=True)
class Probe:
    signature: Signature
    free_size: int  # for dimensions, other than the first, that the model leaves open
    least_integer: int
    categories: Categories

    def inputs(self, rows: int) -> Tensors:
        random = np.random.default_rng(rows)
        inputs = {name: self._array(spec, rows, random) for name, spec in self.signature.inputs.items()}
        for (name, place), known in self.categories.items():
            table = inputs[name].reshape(len(np.atleast_1d(inputs[name])), -1)
            table[:, place % table.shape[1]] = [known[row % len(known)] for row in range(len(table))]
        return inputs

    def example(self) -> list[dict[str, Any]]:
        """One row's inputs as the protocol's JSON lists them, but a long one has a single value, to be repeated."""
        entries = []
        for name, array in self.inputs(1).items():
            values = array.ravel()[: 1 if array.size > LONGEST_LISTED else None]
            data = (values.astype(np.float64).round(2) if kind_of(array.dtype) == "f" else values).tolist()
            entries.append({"name": name, "datatype": DATATYPES[array.dtype], "shape": array.shape, "data": data})
        return entries

    def shape(self, spec: TensorSpec, rows: int) -> list[int]:
        is_picture = spec.stated_shape[1:] == [ANY_SIZE] * 3  # whose channels Hugging Face's exporter leaves open
        open_sizes = [rows, 3 if is_picture else self.free_size] + [self.free_size] * 64
        return [open_sizes[axis] if size == ANY_SIZE else size for axis, size in enumerate(spec.stated_shape)]

    def _array(self, spec: TensorSpec, rows: int, random: np.random.Generator) -> Array:
        shape = self.shape(spec, rows)
        dtype = DTYPES[spec.datatype]
        row: Array = np.arange(shape[0]).reshape([-1] + [1] * (len(shape) - 1)) if shape else np.array(0)
        if kind_of(dtype) == "f":
            # Rows of very different sizes, so that anything measured across a batch shows.
            sizes: Array = np.array([1, 20, -3, 0.1])[row % 4]
            return np.asarray(random.uniform(0.05, 1, shape) * sizes, dtype)
        choice = random.integers(0, 2, shape)
        if choice.size and shape:
            choice.reshape(shape[0], -1)[:, -1] = 1 - np.arange(shape[0]) % 2  # neighbours always differ
        return np.asarray(_WORDS[(choice + row) % 5] if dtype.kind == "O" else choice + self.least_integer, dtype)


def find_probe(session: Session, signature: Signature, categories: Categories) -> Probe:
    """A probe that the model accepts. Raises BadInput when it takes none of them.

    A size of 1 suits an input that has its batch on another axis, such as a recurrent network's state.
    """
    failures = []
    for free_size in (8, 3, 64, 224, 1) if signature.has_open_sizes else (1,):
        for least_integer in (1, 0):
            probe = Probe(signature, free_size, least_integer, categories)
            if (failure := _failure(session, probe)) is None:
                return probe
            failures.append(failure)
    raise BadInput(failures[0])


def fits(session: Session, probe: Probe) -> bool:
    return _failure(session, probe) is None


def _failure(session: Session, probe: Probe) -> str | None:
    shapes = [spec.stated_shape[1:] for spec in probe.signature.inputs.values()]
    if any(probe.free_size ** shape.count(ANY_SIZE) > LARGEST_PROBE for shape in shapes):
        return "its inputs leave too many sizes open"
    try:
        session.run(list(probe.signature.outputs), probe.inputs(1))
    except (BadInput, OutOfMemory) as error:
        return str(error)
    return None


def seconds_per_run(session: Session, outputs: list[str], inputs: Tensors, at_least: float = 0.1) -> float:
    """The quickest of three runs or more, which other work on the machine can hardly disturb."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < at_least:
        started = perf_counter()
        session.run(outputs, inputs)
        times.append(perf_counter() - started)
    return min(times)


def row_of(tensors: Tensors, row: int) -> Tensors:
    return {name: array[row : row + 1] for name, array in tensors.items()}


def agree(first: Array, second: Array, tolerance: float = 1e-4) -> bool:
    """Equal, but for rounding: sums are taken in another order when the batch has another size."""
    return first.shape == second.shape and bool(rows_agree(first.reshape(1, -1), second.reshape(1, -1), tolerance)[0])


@np.errstate(all="ignore")
def rows_agree(first: Array, second: Array, tolerance: float) -> Array:
    """Whether each row of two tables is equal but for rounding, which goes by the row's largest number."""
    is_close = first == second
    if first.dtype.kind == second.dtype.kind == "f":
        if first.dtype == np.float16:
            tolerance = max(tolerance, 5e-3)
        sizes = np.where(np.isfinite(first), np.abs(first), 0)
        allowed = tolerance * (sizes + 0.1 * sizes.max(axis=1, keepdims=True, initial=0))
        is_close |= (np.abs(first - second) <= allowed) | (np.isnan(first) & np.isnan(second))
    by_row: Array = is_close.all(axis=1)
    return by_row
