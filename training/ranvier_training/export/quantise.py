"""Tries a model in static int8. Dynamic int8 is never used: it makes a row's answer depend on its batch."""

import copy
import logging
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch

from ranvier.runtime.probes import seconds_per_run
from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import Tensors
from ranvier.system import keep_scratch_memory
from ranvier_training.export.tracing import examples, run_in_onnx
from ranvier_training.trainers.trained import Trained

MOST_POINTS_LOST = 0.1
LEAST_SPEED_UP = 1.1  # anything less is within the noise of the measurement
CALIBRATION_BATCHES = 8


def try_int8(trained: Trained, graph: onnx.ModelProto) -> tuple[onnx.ModelProto | None, str]:
    """The int8 graph if it is the better one, and the reason either way."""
    if trained.accuracy is None:
        return None, "the model has no accuracy by which to judge int8"
    if sum(len(inputs) for inputs, _ in trained.validation) < 100 / MOST_POINTS_LOST:
        return None, "the validation data is too small to show that int8 loses nothing"
    candidate = _quantised(trained, graph)
    keep_scratch_memory()  # as a server does, or page faults would decide the comparison
    inputs = {trained.input_name: examples(trained, 32, 16).numpy()}
    sessions = [Session(each, Hardware()) for each in (graph, candidate)]
    rounds = [[seconds_per_run(session, [trained.output_names[0]], inputs) for session in sessions] for _ in range(3)]
    float_seconds, int8_seconds = map(min, zip(*rounds, strict=True))
    is_better, reason = int8_verdict(
        float_seconds / int8_seconds, _accuracy(trained, graph) - _accuracy(trained, candidate)
    )
    return (candidate if is_better else None), reason


def int8_verdict(speed_up: float, lost: float) -> tuple[bool, str]:
    reason = f"int8 ran at {speed_up:.2f} times the speed and changed the validation score by {-100 * lost:+.2f} points"
    return speed_up >= LEAST_SPEED_UP and 100 * lost <= MOST_POINTS_LOST, reason


def _accuracy(trained: Trained, graph: onnx.ModelProto) -> float:
    assert trained.accuracy is not None
    run = run_in_onnx(trained, graph)
    inputs, targets = zip(*trained.validation, strict=True)
    return trained.accuracy([torch.from_numpy(run(batch)[0]) for batch in inputs], targets)


class _Calibration:
    def __init__(self, trained: Trained) -> None:
        spread = trained.validation[:: max(1, len(trained.validation) // CALIBRATION_BATCHES)]
        self._batches: Iterator[Tensors] = ({trained.input_name: inputs.numpy()} for inputs, _ in spread)

    def get_next(self) -> Tensors | None:
        return next(self._batches, None)


def _quantised(trained: Trained, graph: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime import quantization

    graph = _with_relu_before_pooling(graph)
    weights = {tensor.name for tensor in graph.graph.initializer}
    layers = [
        node for node in graph.graph.node if node.op_type in ("Gemm", "MatMul", "Conv") and node.input[1] in weights
    ]
    # The last layers stay in floats, or probabilities would come in 256 steps; a model of one layer has no other.
    kept = [node.name for node in layers if node.op_type != "Conv"][-trained.float_layers :] if len(layers) > 1 else []
    kept += [node.name for node in graph.graph.node if node.op_type == "MatMul" and node not in layers]
    if layers[0].op_type == "Conv":  # on an image's one channel int8 is the slower, so it begins at the second layer
        kept += [node.name for node in takewhile(lambda node: node != layers[1], graph.graph.node)]
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        logging.disable(logging.WARNING)  # advice to pre-process, which the exporter has done
        quantization.quantize_static(
            source,
            target,
            _Calibration(trained),
            op_types_to_quantize=[
                "Gemm",
                "MatMul",
                "Conv",
                "Relu",
                "MaxPool",
                *(["Add"] if layers[0].op_type == "Conv" else []),
            ],
            nodes_to_exclude=kept,
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        logging.disable(logging.NOTSET)
        return onnx.load(target)


def _with_relu_before_pooling(graph: onnx.ModelProto) -> onnx.ModelProto:
    """The same function. In this order the ReLU merges into the convolution, and the pooling stays in int8."""
    graph = copy.deepcopy(graph)
    pairs = [(a, b) for a, b in pairwise(graph.graph.node) if (a.op_type, b.op_type) == ("MaxPool", "Relu")]
    for pool, relu in pairs[1:]:  # the first layer stays in floats, where the other order is the quicker
        if relu.input[0] == pool.output[0]:
            relu.attribute.extend(pool.attribute)
            del pool.attribute[:]
            pool.op_type, relu.op_type = "Relu", "MaxPool"
    del graph.graph.value_info[:]
    return graph
