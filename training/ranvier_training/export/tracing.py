"""Turns a network into an ONNX graph, and checks that the two agree."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import Array
from ranvier_training.networks.embedding import is_word
from ranvier_training.networks.pretrained import PretrainedTagger
from ranvier_training.trainers.trained import Trained

OPSET = 18
TRACED_ROWS, TRACED_LENGTH = 2, 5  # a size of 1 would be frozen into the graph
COLUMNS_A_WORD = 8
CHECKED_ROWS, CHECKED_LENGTHS = (1, 3, 17), (1, 2, 9, 33)

Runner = Callable[[Tensor], Sequence[Array]]


def to_onnx(trained: Trained) -> onnx.ModelProto:
    example = examples(trained, TRACED_ROWS, TRACED_LENGTH)
    axes = {0: "batch", 1: "words"} if trained.is_sequence else {0: "batch"}
    axes |= {2: "width"} if trained.has_open_width else {}
    # The newer exporter freezes a recurrent layer's length, cannot follow a length that depends on the data,
    # and leaves a large table's transposition in the graph.
    if trained.has_int8_products or any(
        isinstance(m, nn.RNNBase | PretrainedTagger) for m in trained.network.modules()
    ):
        open_axes = {name: {0: "batch"} for name in trained.output_names} | {trained.input_name: axes}
        graph = trace(trained.network, {trained.input_name: example}, list(trained.output_names), open_axes)
    else:
        with _quietly():
            program = torch.onnx.export(
                trained.network,
                (example,),
                input_names=[trained.input_name],
                output_names=trained.output_names,
                opset_version=OPSET,
                dynamic_shapes=(axes,),
                verbose=False,
            )
        assert program is not None
        graph = program.model_proto
    _state_output_shapes(graph, trained)
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.input, *graph.graph.output):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that trained it
        part.ClearField("doc_string")
    return graph


def trace(
    network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], open_axes: dict[str, Any]
) -> onnx.ModelProto:
    """With PyTorch's older exporter, which records one run."""
    file: Any = BytesIO()
    with _quietly():
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=False,
            dynamic_axes=open_axes,
        )
    return onnx.load_model_from_string(file.getvalue())


@contextmanager
def _quietly() -> Iterator[None]:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        yield


def _state_output_shapes(graph: onnx.ModelProto, trained: Trained) -> None:
    """The exporters leave some open sizes fixed, and some fixed ones open."""
    small, large = (run_in_torch(trained)(examples(trained, rows, length)) for rows, length in ((2, 5), (3, 7)))
    for output, one, other in zip(graph.graph.output, small, large, strict=True):
        shape = [
            a if a == b else "batch" if axis == 0 else "steps" if trained.has_open_width else "words"
            for axis, (a, b) in enumerate(zip(one.shape, other.shape, strict=True))
        ]
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(one.dtype), shape))


def examples(trained: Trained, rows: int, length: int) -> Tensor:
    """Validation inputs, rearranged into that many rows of that many words, or of a width in proportion."""
    batches = [inputs for inputs, _ in trained.validation]
    if trained.has_open_width:
        pictures, width = batches[-1], COLUMNS_A_WORD * length
        return pictures[torch.arange(rows) % len(pictures)][..., torch.arange(width) % pictures.size(2)]
    items = torch.cat([batch[is_word(batch)] for batch in batches] if trained.is_sequence else batches)
    shape = (rows, length) if trained.is_sequence else (rows,)
    return items[torch.arange(math.prod(shape)) % len(items)].reshape(*shape, -1)


def run_in_torch(trained: Trained) -> Runner:
    return torch.no_grad()(lambda inputs: [output.numpy() for output in trained.network(inputs)])


def run_in_onnx(trained: Trained, graph: onnx.ModelProto) -> Runner:
    session = Session(graph, Hardware())
    return lambda inputs: session.run(trained.output_names, {trained.input_name: inputs.numpy()})


def check_parity(trained: Trained, exported: Runner, reference: Runner, tolerance: float) -> None:
    """Each row of an exported batch, padded, must give what the reference gives for that row alone and unpadded."""
    for batch, lengths in _trial_batches(trained):
        together = exported(batch)
        for row, length in enumerate(lengths):
            alone = reference(batch[row : row + 1, :length])
            for name, actual, expected in zip(trained.output_names, together, alone, strict=True):
                if actual.dtype.kind != "f":
                    continue  # a ranking, in which rounding may swap two that tie
                unpadded = actual[row][tuple(map(slice, expected.shape[1:]))]
                if unpadded.shape != expected[0].shape or not np.allclose(unpadded, expected[0], tolerance, tolerance):
                    raise SetupError(
                        f"the export fails its parity check: '{name}' differs on an input of shape {list(batch.shape)}"
                    )


def _trial_batches(trained: Trained) -> Iterator[tuple[Tensor, list[int | None]]]:
    for rows in CHECKED_ROWS:
        if not trained.is_sequence:
            yield examples(trained, rows, rows + 1), [None] * rows
            continue
        for longest in CHECKED_LENGTHS:
            lengths = [1 + (longest - 1 + 5 * row) % longest for row in range(rows)]
            batch = examples(trained, rows, longest + 2)  # even the longest row is padded
            yield batch * (torch.arange(longest + 2) < torch.tensor(lengths)[:, None])[:, :, None], [*lengths]
