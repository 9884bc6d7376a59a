"""`ranvier inspect`."""

import math
import shlex
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ranvier.encoding.json_documents import encode
from ranvier.errors import RanvierError, SetupError
from ranvier.predictor import load_all, locate
from ranvier.runtime.model import Model
from ranvier.runtime.probes import Probe, seconds_per_run
from ranvier.runtime.signature import ANY_SIZE
from ranvier.settings import load_settings
from ranvier.system import keep_scratch_memory
from ranvier.tasks.base import Task
from ranvier.tasks.rows.row_task import RowTask

BATCH_SIZES = (1, 8, 64)


def inspect_models(path: str) -> None:
    keep_scratch_memory()
    settings = load_settings(threads=1)
    deployments = load_all([locate(path, settings)], settings)
    for deployment in deployments.values():
        for loaded in deployment.live_versions:
            print(*_report(*loaded), sep="\n", end="\n\n")
    failures = [f"{name}: {reason}" for name, each in deployments.items() for reason in each.failures.values()]
    if failures or not deployments:
        raise SetupError("; ".join(failures) or f"{path} holds no model")


def _report(model: Model, tasks: dict[str, Task[Any]]) -> Iterator[str]:
    signature = model.signature
    yield f"{model.name}, version {model.version}, on {model.session.provider}"
    for kind, specs in (("input", signature.inputs), ("may add", signature.optional), ("output", signature.outputs)):
        for spec in specs.values():
            yield f"  {kind:<7} {spec.name}: {spec.datatype} {spec.stated_shape}"
    for task in tasks.values():
        columns = f", with {', '.join(task.layout.names)}" if isinstance(task, RowTask) and task.layout.is_named else ""
        yield f"  route   POST {task.path}{columns}"
    if signature.unmergeable:
        yield f"  merging no: {signature.unmergeable}"
    else:
        yield "  merging yes: each row gives the same answer alone and in a batch"
    if (probe := model.findings.probe) is None:
        yield f"  no trial input fits, so there is no speed or example: {model.findings.probe_failure}"
        return
    yield from _speeds(model, probe)
    yield "\n" + _curl(model, probe)


def _speeds(model: Model, probe: Probe) -> Iterator[str]:
    has_rows = all(spec.shape and spec.shape[0] == ANY_SIZE for spec in model.signature.inputs.values())
    for rows in BATCH_SIZES if has_rows else (1,):
        try:
            seconds = seconds_per_run(model.session, list(model.signature.outputs), probe.inputs(rows))
        except RanvierError:
            return
        yield f"  speed   batch of {rows}: {seconds * 1e3:.3f} ms a run, {rows / seconds:,.0f} rows/s on one thread"


def _curl(model: Model, probe: Probe) -> str:
    """A long input is left to the shell to spell out."""
    entries = []
    for tensor in probe.example():
        values, size = tensor.pop("data"), math.prod(tensor["shape"])
        data = shlex.quote(encode(values).decode()[1:-1])
        if len(values) < size:
            data = f'"$(yes {data} | head -n {size} | paste -sd, -)"'
        entries.append(shlex.quote(encode(tensor).decode()[:-1] + ',"data":[') + data + "']}'")
    body = "'{\"inputs\":['" + ",".join(entries) + "']}'"
    url = f"http://127.0.0.1:3000/v2/models/{quote(model.name, safe='')}/infer"
    return f"printf %s {body} | curl -s --data-binary @- {url}"
