"""What the Open Inference Protocol says about the server and its models, for REST and gRPC alike."""

import time
from typing import Any

from ranvier import __version__
from ranvier.engine.catalogue import Catalogue
from ranvier.engine.served import Served
from ranvier.errors import RanvierError, printable
from ranvier.monitoring.metrics import Snapshot, count_and_sum
from ranvier.runtime.signature import TensorSpec
from ranvier.runtime.verdict import Verdict

type Description = dict[str, Any]

PLATFORM = "onnxruntime_onnx"
SERVER = {
    "name": "ranvier",
    "version": __version__,
    "extensions": ["binary_tensor_data", "classification", "model_configuration", "model_repository", "statistics"],
}


def is_model_ready(catalogue: Catalogue, name: str, version: str | None) -> bool:
    try:
        catalogue.version(name, version)
    except RanvierError:
        return False
    return True


def metadata(catalogue: Catalogue, name: str, version: str | None) -> Description:
    def tensor(spec: TensorSpec) -> Description:
        return {"name": spec.name, "datatype": spec.datatype, "shape": spec.stated_shape}

    signature = catalogue.version(name, version).signature
    return {
        "name": name,
        "versions": [version] if version else list(catalogue.deployment(name).versions),
        "platform": PLATFORM,
        "inputs": [tensor(spec) for spec in signature.inputs.values()],
        "outputs": [tensor(spec) for spec in signature.outputs.values()],
    }


def config(served: Served) -> Description:
    """In Triton's terms, where a model that batches leaves the batch dimension out of `dims`."""
    signature = served.signature
    has_rows = all(len(spec.stated_shape) > 1 for spec in signature.inputs.values())
    batch = served.model.config.max_batch_size or (served.batch_rows if has_rows and not signature.unmergeable else 0)

    def tensor(spec: TensorSpec) -> Description:
        datatype = "STRING" if spec.datatype == "BYTES" else spec.datatype
        return {"name": spec.name, "data_type": f"TYPE_{datatype}", "dims": spec.stated_shape[bool(batch) :]}

    description = {
        "name": served.model.name,
        "platform": PLATFORM,
        "backend": "onnxruntime",
        "max_batch_size": batch,
        "input": [tensor(spec) | {"format": "FORMAT_NONE", "optional": False} for spec in signature.inputs.values()],
        "output": [tensor(spec) for spec in signature.outputs.values()],
    }
    return description if signature.unmergeable else description | {"dynamic_batching": {}}


def index(catalogue: Catalogue, *, only_ready: bool) -> list[Description]:
    entries: list[Description] = []
    for name, deployment in catalogue.deployments.items():
        for version in sorted({*map(str, deployment.source.versions), *deployment.versions}, key=int):
            is_ready = version in deployment.versions
            verdict = deployment.verdicts.get(version, Verdict())
            reason = deployment.failures.get(version) or deployment.failures.get("") or (verdict.cause and str(verdict))
            if is_ready or not only_ready:
                state = "READY" if is_ready else "UNAVAILABLE"
                entries.append(
                    {
                        "name": name,
                        "version": version,
                        "state": state,
                        "reason": reason or ("" if is_ready else "unloaded"),
                    }
                )
                if verdict.requests:
                    entries[-1]["rollout"] = verdict.model_dump(include={"requests", "changed", "speed"})
    for path, fault in {} if only_ready else catalogue.faults.items():
        entries.append(
            {"name": printable(path.name), "version": "", "state": "UNAVAILABLE", "reason": printable(fault)}
        )
    return entries


def statistics(catalogue: Catalogue, snapshot: Snapshot, name: str | None, version: str | None) -> Description:
    if name:
        catalogue.version(name, version)
    chosen = [
        served
        for served in catalogue.loaded()
        if served.key in snapshot["models"]
        and name in (None, served.model.name)
        and version in (None, served.model.version)
    ]
    return {"model_stats": [_statistics(served, snapshot) for served in chosen]}


def _statistics(served: Served, snapshot: Snapshot) -> Description:
    def duration(count: float, seconds: float = 0) -> Description:
        return {"count": int(count), "ns": int(seconds * 1e9)}

    def stages(count: float, seconds: float) -> Description:
        return {
            "compute_input": duration(count),
            "compute_infer": duration(count, seconds),
            "compute_output": duration(count),
        }

    counts, last_used = snapshot["models"][served.key], snapshot["last_used"][served.key]
    runs, rows = count_and_sum(counts["rows"])
    answered, answering_seconds = count_and_sum(counts["succeeded"])
    batches = sorted((int(size), totals) for size, totals in counts["batches"].items())
    return {
        "name": served.model.name,
        "version": served.model.version,
        "last_inference": int(1000 * (time.time() - time.monotonic() + last_used)) if last_used else 0,
        "inference_count": int(rows),
        "execution_count": runs,
        "inference_stats": {
            "success": duration(answered, answering_seconds),
            "fail": duration(*count_and_sum(counts["failed"])),
            "queue": duration(answered, counts["queue"][-1]),
            **stages(answered, counts["run_seconds"]),
            "cache_hit": duration(0),
            "cache_miss": duration(0),
        },
        "batch_stats": [{"batch_size": size, **stages(*totals)} for size, totals in batches],
    }
