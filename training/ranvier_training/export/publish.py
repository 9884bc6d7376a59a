"""Checks, scores and writes a model."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from ranvier.files import write_atomically
from ranvier.manifest import Manifest, Sample
from ranvier.predictor import Predictor
from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import DTYPES
from ranvier_training.export.quantise import try_int8
from ranvier_training.export.search import checked_search
from ranvier_training.export.storage import round_weights, shrink
from ranvier_training.export.tracing import check_parity, examples, run_in_onnx, run_in_torch, to_onnx
from ranvier_training.export.versions import manifest_json, new_version
from ranvier_training.trainers.trained import Trained, TrainedTranslator

FLOAT_TOLERANCE = 1e-3
INT8_TOLERANCE = 0.05  # a sum that rounds the other way moves a value by a whole step


def publish(trained: Trained | TrainedTranslator, folder: Path, measure: Callable[[Predictor], dict[str, Any]]) -> Path:
    """`measure` gives more of the manifest, from the model as it is served. Returns the new version's folder."""
    graph, manifest = _checked_graph(trained) if isinstance(trained, Trained) else checked_search(trained)
    files = {"model.onnx": graph.SerializeToString(), **trained.files}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = manifest.model_copy(update={"sha256": checksums, "rows_independent": True})

    def write(staged: Path) -> None:
        for name, content in {**files, "manifest.json": manifest_json(manifest)}.items():
            write_atomically(staged / name, content, durable=True)
        scored = manifest.model_copy(update=measure(Predictor(staged)))
        write_atomically(staged / "manifest.json", manifest_json(scored), durable=True)

    return new_version(folder, write)


def _checked_graph(trained: Trained) -> tuple[onnx.ModelProto, Manifest]:
    trained.network.cpu().eval()
    if trained.is_sequence:
        round_weights(trained.network)
    graph = to_onnx(trained)
    check_parity(trained, run_in_onnx(trained, graph), run_in_torch(trained), FLOAT_TOLERANCE)
    in_int8, reason = try_int8(trained, graph)
    graph, tolerance = (in_int8, INT8_TOLERANCE) if in_int8 else (graph, FLOAT_TOLERANCE)
    shrink(graph, int8_products=trained.has_int8_products)
    exported = run_in_onnx(trained, graph)
    check_parity(trained, exported, exported if in_int8 else run_in_torch(trained), tolerance)

    # Made up, so that the manifest holds none of the training data.
    like = examples(trained, 1, 3)
    inputs = (torch.arange(like.numel()) % 3 + trained.is_sequence).reshape(like.shape)
    inputs = inputs.to(like.dtype) if trained.is_sequence else inputs / 2
    given = trained.front(graph) if trained.front else {trained.input_name: inputs.tolist()}
    session, first = Session(graph, Hardware()), trained.output_names[0]
    specs = session.signature().inputs
    (output,) = session.run([first], {name: np.array(x, DTYPES[specs[name].datatype]) for name, x in given.items()})
    sample = Sample(inputs=given, outputs={first: output.astype(float).round(5).tolist()}, tolerance=tolerance)
    facts = {"precision": "int8" if in_int8 else "float32", "precision_reason": reason, "samples": [sample]}
    return graph, trained.manifest.model_copy(update=facts)
