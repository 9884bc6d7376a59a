"""Predictions in the caller's own process, through the same task code as the routes."""

import logging
import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ranvier.api.inference.checks import check_inputs
from ranvier.api.methods.arrays import as_arrays, as_tensors, described
from ranvier.encoding.json_documents import encode
from ranvier.errors import BadInput, NotFound, SetupError, attempt, printable
from ranvier.inputs.folders import FileOptions
from ranvier.runtime.deployment import Deployment
from ranvier.runtime.hardware import choose_hardware
from ranvier.runtime.layout import find_sources
from ranvier.runtime.merging import in_parts, join_parts
from ranvier.runtime.model import Model, ModelFiles, load_model
from ranvier.runtime.repository import Repository
from ranvier.runtime.signature import Tensors
from ranvier.settings import Settings, load_settings
from ranvier.tasks import read_options, tasks_of
from ranvier.tasks.base import Result, Task, as_list
from ranvier.tasks.files import answer_chunk, read_chunks

OWN_MODELS = Path("models")  # where `ranvier train` writes

_LOG = logging.getLogger(__name__)


class Loaded(NamedTuple):
    model: Model
    tasks: dict[str, Task[Any]]


def locate(model: str | os.PathLike[str], settings: Settings) -> Path:
    """A name is looked up among your own models first, and then among those that `ranvier serve` would serve."""
    known = find_sources(settings.models) | find_sources(filter(Path.is_dir, [OWN_MODELS]))
    if isinstance(model, str) and model in known:
        return known[model].path
    if Path(model).exists():
        return Path(model)
    close = get_close_matches(str(model), known, n=1)
    raise NotFound(
        f"there is no model '{model}'; " + (f"did you mean '{close[0]}'?" if close else "see `ranvier models`")
    )


def load_all(paths: list[Path], settings: Settings, keep: int = 1) -> dict[str, Deployment[Loaded]]:
    def load(files: ModelFiles) -> Loaded:
        return Loaded(model := load_model(files, hardware), tasks_of(model, settings))

    find_sources(paths)
    hardware, repository = choose_hardware(settings), Repository(paths, keep, load)
    repository.load_all()
    return repository.deployments


def _listed(task: Task[Any], inputs: Any, files: FileOptions) -> list[Any]:
    """The inputs in a list, in records, or in a DataFrame of pandas or Polars."""
    if hasattr(inputs, "notna"):
        inputs = inputs.astype(object).where(inputs.notna(), None)
    if hasattr(inputs, "columns"):
        rows = inputs.iter_rows() if hasattr(inputs, "iter_rows") else inputs.itertuples(index=False, name=None)
        return task.from_frame(list(inputs.columns), list(map(list, rows)), files) if len(inputs) else []
    listed = as_list(inputs)
    if listed and task.media_type == "text/plain" and all(isinstance(each, Mapping) for each in listed):
        names = list({name: None for record in listed for name in record})
        return task.from_frame(names, [[record.get(name) for name in names] for record in listed], files)
    return listed


class Predictor:
    def __init__(self, model: str | os.PathLike[str], version: str | None = None) -> None:
        settings = load_settings(threads=1)
        path = locate(model, settings)
        if (path / "model.onnx").is_file() and path.resolve().name.isdigit():  # one version's folder
            path, version = path.resolve().parent, path.resolve().name
        deployments = load_all([path], settings, keep=1_000 if version else 1)
        if len(deployments) != 1:
            raise SetupError(f"{path} holds {len(deployments)} models; expected one")
        ((name, deployment),) = deployments.items()
        loaded = deployment.versions.get(version) if version else next(iter(deployment.live_versions), None)
        if loaded is None:
            reason = deployment.failures.get(version or "") or next(iter(deployment.failures.values()), None)
            raise SetupError(
                f"cannot load {name}: {reason or (f'it has no version {version}' if version else 'it is unloaded')}"
            )
        self.model, self._tasks = loaded

    def task(self, name: str | None = None) -> Task[Any]:
        if not self._tasks:
            raise SetupError(
                f"{self.model.name} has no task; `infer` runs it on tensors, and a manifest.json can name one"
            )
        if name and name not in self._tasks:
            raise BadInput(f"{self.model.name} cannot do the task '{name}'; its tasks: {', '.join(self._tasks)}")
        return self._tasks[name or next(iter(self._tasks))]

    def predict(self, inputs: Any, task: str | None = None, **options: bool | int | str) -> list[Result]:
        """One result for each input, as the task's route gives it, and with the route's options.

        `inputs` is a list, a DataFrame, or the path of a folder or a file; results from a path name their `input`.
        An image is a path, the bytes of a file, a Pillow image or an array. A text is a string, a list of words or a
        record. A row is a list or a record. `text_column`, `sheet`, `encoding` and `by_line` say how to read them.
        """
        chosen = self.task(task)
        files = FileOptions(**{name: options.pop(name) for name in FileOptions._fields if name in options})  # type: ignore[arg-type]
        checked = read_options(type(chosen), options)
        if isinstance(inputs, os.PathLike) or (isinstance(inputs, str) and os.path.exists(inputs)):
            chunks = read_chunks(chosen, [Path(inputs)], files, _LOG.warning)
            results = [{"input": printable(n)} | r for chunk in chunks for n, r in answer_chunk(chosen, chunk, checked)]
        else:
            given = [attempt(chosen.from_python, each) for each in _listed(chosen, inputs, files)]
            results = chosen.predict(given, checked) if given else []
        plain: list[Result] = orjson.loads(encode(results))
        return plain

    def infer(self, inputs: Mapping[str, Any]) -> Tensors:
        """All of the model's outputs by name, for arrays or nested lists by name. Many threads may call at once."""
        signature = self.model.signature
        tensors, names = as_tensors(signature, as_arrays(inputs)), list(signature.outputs)
        rows = check_inputs(signature, described(signature, tensors)).rows
        if signature.takes_one_row and rows > 1 and len(tensors) == len(signature.inputs):
            outputs = join_parts([self.model.session.run(names, row) for row in in_parts(tensors, 1)])
        else:
            outputs = self.model.session.run(names, tensors)
        return dict(zip(names, outputs, strict=True))
