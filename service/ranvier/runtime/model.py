"""One version of one model, loaded, checked and warm."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ranvier.analysis.cost import has_unbounded_cost
from ranvier.analysis.estimators import Estimator, describe_estimator
from ranvier.analysis.outputs import OutputKind, output_kinds
from ranvier.errors import BadInput, SetupError
from ranvier.manifest import Manifest, Sample, read_record
from ranvier.runtime import graph
from ranvier.runtime.examination import Findings, examine
from ranvier.runtime.layout import ORT_FORMAT
from ranvier.runtime.model_card import ModelCard, folder_of
from ranvier.runtime.session import CUDA, Hardware, Session
from ranvier.runtime.signature import DTYPES, Signature, kind_of
from ranvier.runtime.triton_config import TritonConfig, read_config


@dataclass(frozen=True)
class ModelFiles:
    name: str
    version: int
    path: Path  # of the graph
    folder: Path | None = None  # the model's, which may have a config.pbtxt
    size: int = 0  # bytes, with any external data


@dataclass(frozen=True)
class Model:
    name: str
    version: str
    path: Path
    session: Session
    signature: Signature
    manifest: Manifest | None
    card: ModelCard | None
    config: TritonConfig
    findings: Findings
    estimator: Estimator
    output_kinds: dict[str, OutputKind]
    has_unbounded_cost: bool  # whether a small input can ask for any amount of work
    pads_batches: bool  # to a few fixed sizes, since cuDNN plans each convolution anew for every shape


def load_model(files: ModelFiles, hardware: Hardware, findings: Findings | None = None) -> Model:
    """`findings` are those of an earlier load of the same files."""
    path, config = files.path, read_config(files.folder) if files.folder else TritonConfig()
    manifest = read_record(Manifest, path.with_name("manifest.json")) if path.name == config.model_file else None
    proto = graph.parse(_read(path, manifest), path.parent)
    estimator, labels = describe_estimator(proto), graph.unzip_maps(proto) | config.labels
    graph.unmap_inputs(proto)
    config.apply_to(proto)
    session = Session(proto, replace(hardware, provider=findings.provider) if findings else hardware)
    signature = session.signature()
    if manifest:
        labels = {next(iter(signature.outputs)): manifest.labels} | labels
        for number, sample in enumerate(manifest.samples, start=1):
            _reproduce(sample, number, session, signature)
    if findings is None:
        findings = examine(proto, session, hardware, _verdict(path, manifest, config))
        if findings.provider != session.provider:
            return load_model(files, hardware, findings)
    elif findings.probe:
        session.run(list(signature.outputs), findings.probe.inputs(1))  # to warm it

    named = [name for name, own in labels.items() if own]
    signature = replace(
        signature, unmergeable=findings.unmergeable, takes_one_row=findings.takes_one_row, labels=labels
    )
    pads_batches = session.provider == CUDA and any("Conv" in node.op_type for node in proto.graph.node)
    described = (
        signature,
        manifest,
        ModelCard(folder) if (folder := folder_of(path)) else None,
        config,
        findings,
        estimator,
        output_kinds(proto, named),
        has_unbounded_cost(proto),
        pads_batches,
    )
    return Model(files.name, str(files.version), path, session, *described)


def _read(path: Path, manifest: Manifest | None) -> bytes:
    if not os.path.isfile(path):
        raise SetupError(ORT_FORMAT if path.with_suffix(".ort").exists() else f"there is no file {path.name}")
    try:
        content = path.read_bytes()
        for file, expected in manifest.sha256.items() if manifest else ():
            found = content if file == path.name else path.with_name(file).read_bytes()
            if hashlib.sha256(found).hexdigest() != expected:
                raise SetupError(f"{file} does not have the checksum in manifest.json")
    except (OSError, ValueError) as error:
        raise SetupError(str(error)) from None
    return content


def _verdict(path: Path, manifest: Manifest | None, config: TritonConfig) -> str | bool:
    if config.max_batch_size == 0:
        return "config.pbtxt sets max_batch_size to 0"
    if manifest and manifest.rows_independent is False:
        return "manifest.json says that rows are not independent"
    return bool(manifest and manifest.rows_independent and path.name in manifest.sha256)  # checked at its export


def _reproduce(sample: Sample, number: int, session: Session, signature: Signature) -> None:
    try:
        inputs = {name: np.array(sample.inputs[name], DTYPES[x.datatype]) for name, x in signature.inputs.items()}
        results = session.run(list(sample.outputs), inputs)
        expectations = [np.array(values, y.dtype) for values, y in zip(sample.outputs.values(), results, strict=False)]
    except (BadInput, KeyError, ValueError, TypeError, OverflowError) as error:
        raise SetupError(f"sample {number} of manifest.json does not fit the model: {error}") from None
    for name, actual, expected in zip(sample.outputs, results, expectations, strict=False):
        tolerance = sample.tolerance
        if actual.shape != expected.shape or not (
            np.allclose(actual, expected, tolerance, tolerance, equal_nan=True)
            if kind_of(actual.dtype) == "f"
            else np.array_equal(actual, expected)
        ):
            raise SetupError(f"output '{name}' does not reproduce sample {number} of manifest.json")
