"""What an inference request asks for, checked against the model. REST and gRPC both come through here."""

import math
from collections.abc import Collection, Sequence
from typing import Final, Literal

from msgspec import Struct

from ranvier.errors import BadInput, TooLarge
from ranvier.runtime.signature import ANY_SIZE, MOST_DIMENSIONS, Demand, Shape, Signature

LARGEST_TENSOR = 1 << 31  # elements
LARGEST_EMPTY_TENSOR = 1 << 20  # its other sizes cost the caller nothing, but a model may build an output from them
MOST_STRINGS = 2_000_000  # in one input; each becomes an object of its own


# The form in which a request's data waits to be joined with its neighbours'.
type Encoding = Literal["raw", "short JSON", "array"]
RAW: Final = "raw"  # the bytes of numbers
SHORT_JSON: Final = "short JSON"  # a list of a few elements, still as text
ARRAY: Final = "array"  # flat, and perhaps of a wider type


class Input(Struct, frozen=True, gc=False):
    name: str
    datatype: str
    shape: Shape
    encoding: Encoding


class Output(Struct, frozen=True, gc=False):
    name: str
    is_binary: bool = True
    classes: int = 0  # Triton's classification extension: how many of the highest scores to name


def check_inputs(signature: Signature, inputs: Sequence[Input]) -> Demand:
    shapes: dict[str, Shape] = {}
    has_optional = len(inputs) > len(signature.inputs)
    takes_any_rows = signature.takes_one_row and not has_optional
    for tensor in inputs:
        name, datatype, shape = tensor.name, tensor.datatype, tensor.shape
        spec = signature.inputs.get(name) or signature.optional.get(name)
        if spec is None or name in shapes:
            raise wrong_name("input", name, signature.inputs | signature.optional)
        shapes[name] = shape
        if len(shape) > MOST_DIMENSIONS or (shape and min(shape) < 0):
            raise BadInput(f"input '{name}' has shape {list(shape[:8])}; expected up to 32 sizes, none negative")
        spec.check(datatype, shape, has_any_rows=takes_any_rows)
        size = math.prod(shape)
        if size > LARGEST_TENSOR or (not size and math.prod(filter(None, shape)) > LARGEST_EMPTY_TENSOR):
            raise BadInput(f"input '{name}' has shape {list(shape)}, which is more than any request can hold")
        if not size and not shape[0] and (takes_any_rows or spec.stated_shape[0] == ANY_SIZE):
            raise BadInput(f"input '{name}' is an empty batch; expected at least one row")
        if datatype == "BYTES" and size > MOST_STRINGS:
            raise TooLarge(f"input '{name}' has over {MOST_STRINGS:,} strings")
    if takes_any_rows and len({shape[0] for shape in shapes.values()}) > 1:
        raise BadInput("the inputs differ in their number of rows; the model takes one row of each at a time")
    try:
        return signature.demand([shapes[name] for name in signature.inputs], has_optional=has_optional)
    except KeyError as missing:
        raise BadInput(f"input '{missing.args[0]}' is missing; the model takes {', '.join(signature.inputs)}") from None


def check_outputs(signature: Signature, outputs: Sequence[Output]) -> None:
    seen: set[str] = set()
    for output in outputs:
        name, classes = output.name, output.classes
        if name not in signature.outputs or name in seen:
            raise wrong_name("output", name, signature.outputs)
        seen.add(name)
        if classes < 0 or (classes and signature.outputs[name].datatype in ("BYTES", "BOOL")):
            raise BadInput(f"classification of output '{name}' needs numbers to rank, and a count above 0")


def in_input(name: str, error: BadInput) -> BadInput:
    return BadInput(f"input '{name}': {error}")


def wrong_name(kind: str, name: str, known: Collection[str]) -> BadInput:
    if name in known:
        return BadInput(f"{kind} '{name}' is given twice")
    return BadInput(f"the model has no {kind} '{name[:100]}'; it has {', '.join(known):.2000}")
