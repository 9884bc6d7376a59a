"""Exports a translator with its beam search, as one graph: the encoder, then a loop around one step.

A request then needs no Python between steps, and the server can batch and thread it like any other model.
"""

import copy
from collections.abc import Callable, Sequence
from time import process_time
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, compose, helper
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.inputs.subwords import LONGEST_OUTPUT, numbered, padded, without_marks
from ranvier.manifest import Manifest
from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import Array
from ranvier_training.evaluation.translation import bleu
from ranvier_training.export.quantise import int8_verdict
from ranvier_training.export.storage import round_weights, shrink
from ranvier_training.export.tracing import trace
from ranvier_training.networks import beam_search
from ranvier_training.networks.translator import Translator
from ranvier_training.trainers.trained import Serving, TrainedTranslator
from ranvier_training.trainers.translate import search_in_batches

WIDTH = 4  # of the beam, in the checks
_EDGES = {
    "source": (TensorProto.INT32, ["batch", "source"]),
    "beam": (TensorProto.INT32, ["batch", "beam"]),
    "subwords": (TensorProto.INT64, ["batch", "beam", "steps"]),
    "attention": (TensorProto.FLOAT, ["batch", "beam", "steps", "source"]),
    "likelihood": (TensorProto.FLOAT, ["batch", "beam"]),
}


def checked_search(trained: TrainedTranslator) -> tuple[onnx.ModelProto, Manifest]:
    network, tokenizer = trained.network.cpu().eval(), trained.tokenizer
    round_weights(network, in_eight_bits=(nn.Embedding, nn.Linear, nn.GRU))
    sources = [numbered(tokenizer, pair.french)[:LONGEST_OUTPUT] for pair in trained.validation]
    in_floats = _to_onnx(network, torch.from_numpy(padded([ids[:5] for ids in sources[:3]], 6)))
    in_int8 = copy.deepcopy(in_floats)
    shrink(in_floats)
    shrink(in_int8, int8_products=True)

    (found, float_seconds), (found_in_int8, int8_seconds) = (_translate(g, sources) for g in (in_floats, in_int8))
    alone = [beam_search.search(network, torch.tensor([ids]), WIDTH)[0][0].tolist() for ids in sources[:40]]
    if np.mean([without_marks(one) == other for one, other in zip(alone, found, strict=False)]) < 0.95:  # but for ties
        raise SetupError("the export fails its parity check: it translates otherwise than the network")
    references = [pair.english for pair in trained.validation]
    float_score, int8_score = (bleu(tokenizer.decode_batch(each), references) for each in (found, found_in_int8))
    is_better, reason = int8_verdict(float_seconds / int8_seconds, float_score - int8_score)
    return in_int8 if is_better else in_floats, trained.manifest.model_copy(
        update={"precision": "int8" if is_better else "float32", "precision_reason": reason}
    )


def _translate(graph: onnx.ModelProto, sources: Sequence[list[int]]) -> tuple[list[list[int]], float]:
    """And the seconds that it took."""
    session = Session(graph, Hardware())

    def search(source: Array) -> Array:
        return session.run(["subwords"], {"source": source, "beam": np.zeros((len(source), WIDTH), np.int32)})[0][:, 0]

    started = process_time()
    return search_in_batches(sources, search, 128), process_time() - started


@torch.no_grad()
def _to_onnx(network: Translator, source: Tensor) -> onnx.ModelProto:
    beam = source.new_zeros(len(source), 2)
    fixed, changing = beam_search.begin(network, source, beam)
    for _ in range(2):  # so that the step is traced with a past
        _, changing = beam_search.advance(network, fixed, changing)

    def names(kind: str, tensors: list[Tensor]) -> dict[str, Tensor]:
        return {f"{kind}{number}": tensor for number, tensor in enumerate(tensors)}

    def begin(source: Tensor, beam: Tensor) -> list[Tensor]:
        return [tensor for part in beam_search.begin(network, source, beam) for tensor in part]

    def advance(*tensors: Tensor) -> list[Tensor]:
        goes_on, changed = beam_search.advance(network, [*tensors[: len(fixed)]], [*tensors[len(fixed) :]])
        return [goes_on, *changed]

    kept, first, now, following, last = (
        names(kind, fixed if kind == "fixed" else changing) for kind in ("fixed", "first", "now", "next", "last")
    )
    opening = _part(network, begin, {"source": source, "beam": beam}, [*kept, *first])
    step = _part(network, advance, kept | now, ["goes_on", *following])
    ends = names("last", changing[:3])
    closing = _part(network, beam_search.conclude, ends, ["subwords", "attention", "likelihood"])

    counters = [
        helper.make_tensor_value_info(*each, [])
        for each in (("turn", TensorProto.INT64), ("went_on", TensorProto.BOOL))
    ]
    carried = [value for value in step.graph.input if value.name in now]
    for value in (*carried, *step.graph.output[1:]):
        for size in value.type.tensor_type.shape.dim:
            size.Clear()  # some grow at each step
    body = helper.make_graph(step.graph.node, "step", [*counters, *carried], step.graph.output)
    loop = helper.make_node("Loop", ["most_steps", "at_first", *first], [*last], body=body)
    edges = [helper.make_tensor_value_info(name, *kind) for name, kind in _EDGES.items()]
    weights = [tensor for part in (opening, step, closing) for tensor in part.graph.initializer]
    weights.append(helper.make_tensor("most_steps", TensorProto.INT64, [], [LONGEST_OUTPUT]))
    weights.append(helper.make_tensor("at_first", TensorProto.BOOL, [], [True]))
    graph = helper.make_graph([*opening.graph.node, loop, *closing.graph.node], "search", edges[:2], edges[2:], weights)
    return helper.make_model(graph, opset_imports=opening.opset_import, ir_version=opening.ir_version)


def _part(
    network: Translator, run: Callable[..., Any], inputs: dict[str, Tensor], outputs: list[str]
) -> onnx.ModelProto:
    """One function as a graph, whose inner names clash with no other's."""
    serving = Serving(network).eval()
    serving.forward = run
    graph = trace(serving, inputs, outputs, {name: list(range(tensor.ndim)) for name, tensor in inputs.items()})
    edges = {*inputs, *outputs}
    prefix = f"{run.__name__}/"
    graph = compose.add_prefix(graph, prefix)
    for node in graph.graph.node:
        for names in (node.input, node.output):
            names[:] = [name.removeprefix(prefix) if name.removeprefix(prefix) in edges else name for name in names]
    for value in (*graph.graph.input, *graph.graph.output):
        value.name = value.name.removeprefix(prefix)
    return graph
