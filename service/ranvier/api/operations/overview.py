"""What is loaded, how it is doing, and a request that each model answers. The playground is built from these."""

from collections.abc import Iterator
from typing import Any

from ranvier.api.operations.descriptions import Description, index
from ranvier.engine.catalogue import Catalogue
from ranvier.engine.served import Served
from ranvier.monitoring import drift
from ranvier.monitoring.metrics import Snapshot, count_and_sum
from ranvier.runtime.layout import fingerprint
from ranvier.tasks import TASKS
from ranvier.tasks.base import Task
from ranvier.tasks.rows.row_task import RowTask

_ROUTES = {task.name: task for task in TASKS}


def overview(catalogue: Catalogue, snapshot: Snapshot) -> Description:
    models = [
        _identity(served, catalogue) | _routing(served, catalogue) | _load(served, snapshot)
        for served in catalogue.loaded()
        if served.key in snapshot["models"]
    ]
    failed = [each for each in index(catalogue, only_ready=False) if each["state"] != "READY"]
    return {"models": models, "unavailable": [each for each in failed if each["reason"] != "unloaded"]}


def default_version(catalogue: Catalogue, task: str) -> Served:
    """Where most requests go that name no model."""
    return catalogue.version_for(task, catalogue.default_model(task, _ROUTES[task].default_model))


def examples(catalogue: Catalogue) -> Iterator[Description]:
    """One for each task of each model. A model with no task has one with its tensors."""
    for name, deployment in catalogue.deployments.items():
        tasks = dict.fromkeys(task for served in deployment.versions.values() for task in served.tasks)
        for task in tasks:
            yield {"model": name, "task": task} | _task_example(catalogue.version_for(task, name).tasks[task])
        if deployment.live_versions and not tasks:
            yield {"model": name, "task": None} | _tensor_example(deployment.live_versions[0])


def _task_example(task: Task[Any]) -> Description:
    example: Description = {"path": _ROUTES[task.name].path, "body": task.example_body()}
    if isinstance(task, RowTask):
        example["columns"] = [{"name": each.name, "categories": each.categories} for each in task.layout.columns]
    return example


def _tensor_example(served: Served) -> Description:
    """Where no made-up input fits, the caller has to fill in the sizes and values."""
    if probe := served.model.findings.probe:
        return {"inputs": probe.example()}
    specs = served.signature.inputs.values()
    return {"inputs": [{"name": x.name, "datatype": x.datatype, "shape": x.stated_shape, "data": []} for x in specs]}


def _identity(served: Served, catalogue: Catalogue) -> Description:
    model = served.model
    identity: Description = {
        "name": model.name,
        "version": model.version,
        "tasks": list(served.tasks),
        "default_for": [x for x in served.tasks if default_version(catalogue, x).model.name == model.name],
        "provider": model.session.provider,
    }
    if model.manifest:
        scores = [score.model_dump() | {"text": str(score)} for score in model.manifest.scores]
        identity |= {"description": model.manifest.description, "scores": scores}
    return identity


def _routing(served: Served, catalogue: Catalogue) -> Description:
    deployment = catalogue.deployment(served.model.name)
    share = dict(zip(deployment.live_versions, deployment.shares, strict=True)).get(served, 0)
    verdict = deployment.verdicts.get(served.model.version)
    _, stamp = deployment.source.versions.get(int(served.model.version), (None, ()))
    return {
        "files": fingerprint(stamp),
        "traffic": share and share / sum(deployment.shares),
        "is_shadow": served is deployment.shadow,
        "held_back": str(verdict) if verdict and verdict.cause else None,
    }


def _load(served: Served, snapshot: Snapshot) -> Description:
    """Totals since it was loaded."""
    counts, report = snapshot["models"][served.key], drift.report(snapshot["now"]["drift"].get(served.key, {}))
    (requests, seconds), (runs, rows) = count_and_sum(counts["succeeded"]), count_and_sum(counts["rows"])
    drifted = [each["name"] for each in report["features"] if each["drifted"]] if report["features"] else None
    return {"requests": requests, "seconds": seconds, "runs": runs, "rows": int(rows), "drifted": drifted}
