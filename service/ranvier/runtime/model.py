"""One version of one model, loaded, checked and warm."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ranvier.errors import BadInput, SetupError
from ranvier.manifest import Manifest, Sample, read_record
from ranvier.runtime import graph
from ranvier.runtime.independence import why_unmergeable
from ranvier.runtime.probes import Probe, find_probe
from ranvier.runtime.session import Hardware, Session
from ranvier.runtime.signature import DTYPES, Signature
from ranvier.runtime.triton_config import TritonConfig


@dataclass(frozen=True)
class Model:
    name: str
    version: str
    path: Path
    session: Session
    signature: Signature
    manifest: Manifest | None
    config: TritonConfig
    probe: Probe | None
    probe_failure: str | None  # no fault in itself: some models take only inputs that nobody could guess
    has_unbounded_cost: bool  # whether a small input can ask for any amount of work


def load_model(name: str, version: int, path: Path, config: TritonConfig, hardware: Hardware) -> Model:
    manifest = read_record(Manifest, path.with_name("manifest.json")) if path.name == config.model_file else None
    try:
        content = path.read_bytes()
        for file, expected in manifest.sha256.items() if manifest else ():
            found = content if file == path.name else path.with_name(file).read_bytes()
            if hashlib.sha256(found).hexdigest() != expected:
                raise SetupError(f"{file} does not have the checksum in manifest.json")
    except (OSError, ValueError) as error:
        raise SetupError(str(error)) from None

    proto = graph.parse(content, path.parent)
    labels = graph.unzip_maps(proto) | config.labels
    config.apply_to(proto)
    session = Session(proto, hardware)
    signature = session.signature()
    if manifest:
        labels = {next(iter(signature.outputs)): manifest.labels} | labels
        for number, sample in enumerate(manifest.samples, start=1):
            _reproduce(sample, number, session, signature)

    probe, probe_failure = None, None
    try:
        probe = find_probe(session, signature)
    except BadInput as error:
        probe_failure = str(error)

    unmergeable: str | None
    if config.max_batch_size == 0:
        unmergeable = "config.pbtxt sets max_batch_size to 0"
    elif manifest and manifest.rows_independent is False:
        unmergeable = "manifest.json says that rows are not independent"
    elif manifest and manifest.rows_independent and path.name in manifest.sha256:
        unmergeable = None  # checked when this very file was exported
    else:
        unmergeable = why_unmergeable(proto, session, probe) if probe else f"no trial input fits: {probe_failure}"

    operators = {node.op_type for node in proto.graph.node}
    has_unbounded_cost = "Loop" in operators or bool(
        unmergeable and operators & {"If", "Range", "Expand", "Tile", "ConstantOfShape"}
    )
    signature = replace(signature, unmergeable=unmergeable, labels=labels)
    return Model(
        name, str(version), path, session, signature, manifest, config, probe, probe_failure, has_unbounded_cost
    )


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
            if actual.dtype.kind == "f"
            else np.array_equal(actual, expected)
        ):
            raise SetupError(f"output '{name}' does not reproduce sample {number} of manifest.json")
