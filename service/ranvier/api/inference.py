"""What an inference request asks for, checked against the model. REST and gRPC both come through here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranvier.api.json_codec import MOST_DIMENSIONS
from ranvier.errors import BadInput, TooLarge
from ranvier.runtime.signature import ANY_SIZE, Array, Demand, Shape, Signature

LARGEST_TENSOR = 1 << 31  # elements
LARGEST_EMPTY_TENSOR = 1 << 20  # its other sizes cost the caller nothing, but a model may build an output from them
MOST_STRINGS = 2_000_000  # in one input; each becomes an object of its own


class Input(NamedTuple):
    name: str
    datatype: str
    shape: Shape


class Output(NamedTuple):
    name: str
    classes: int = 0  # Triton's classification extension: how many of the highest scores to name


def check_request(signature: Signature, inputs: Sequence[Input], outputs: Sequence[Output]) -> Demand:
    _check_names("input", [each.name for each in inputs], list(signature.inputs))
    _check_names("output", [each.name for each in outputs], list(signature.outputs))
    shapes = {each.name: each.shape for each in inputs}
    if missing := [name for name in signature.inputs if name not in shapes]:
        raise BadInput(f"input '{missing[0]}' is missing; the model takes {', '.join(signature.inputs)}")
    for name, datatype, shape in inputs:
        if len(shape) > MOST_DIMENSIONS or min(shape, default=0) < 0:
            raise BadInput(f"input '{name}' has shape {list(shape[:8])}; expected up to 32 sizes, none negative")
        spec = signature.inputs[name]
        spec.check(datatype, shape)
        if shape[:1] == (0,) and spec.stated_shape[0] == ANY_SIZE:
            raise BadInput(f"input '{name}' is an empty batch; expected at least one row")
        if math.prod(filter(None, shape)) > (LARGEST_TENSOR if all(shape) else LARGEST_EMPTY_TENSOR):
            raise BadInput(f"input '{name}' has shape {list(shape)}, which is more than any request can hold")
        if datatype == "BYTES" and math.prod(shape) > MOST_STRINGS:
            raise TooLarge(f"input '{name}' has over {MOST_STRINGS:,} strings")
    for name, classes in outputs:
        if classes < 0 or (classes and signature.outputs[name].datatype in ("BYTES", "BOOL")):
            raise BadInput(f"classification of output '{name}' needs numbers to rank, and a count above 0")
    return signature.demand([shapes[name] for name in signature.inputs], tuple(each.name for each in outputs))


def every_output(signature: Signature) -> list[Output]:
    return [Output(name) for name in signature.outputs]


def in_input(name: str, error: BadInput) -> BadInput:
    return BadInput(f"input '{name}': {error}")


def classify(scores: Array, output: Output, signature: Signature) -> Array:
    """The best classes of each row, each as "<score>:<index>", with ":<label>" where the model has labels."""
    labels = signature.labels.get(output.name, ())
    rows = scores.reshape(len(scores), math.prod(scores.shape[1:])) if scores.ndim > 1 else scores.reshape(1, -1)
    best = np.argsort(-rows.astype(np.float64), axis=1, kind="stable")[:, : output.classes]
    number = "{:f}:{}" if scores.dtype.kind == "f" else "{}:{}"
    names = [
        number.format(row[index], index) + (f":{labels[index]}" if index < len(labels) else "")
        for row, indices in zip(rows, best.tolist(), strict=True)
        for index in indices
    ]
    return np.array(names, object).reshape(best.shape if scores.ndim > 1 else -1)


def presenting_seconds(outputs: Sequence[Array], seconds_per_number: float) -> float:
    return sum([array.size * (3e-7 if array.dtype.kind == "O" else seconds_per_number) for array in outputs])


def _check_names(kind: str, given: list[str], known: list[str]) -> None:
    seen = set()
    for name in given:
        if name not in known:
            raise BadInput(f"the model has no {kind} '{name[:100]}'; it has {', '.join(known)}")
        if name in seen:
            raise BadInput(f"{kind} '{name}' is given twice")
        seen.add(name)
