"""Predictions in the caller's own process, through the same task code as the routes."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ranvier.api.inference.checks import check_inputs
from ranvier.api.methods.arrays import as_arrays, as_tensors, described
from ranvier.encoding.json_documents import encode
from ranvier.errors import BadInput, NotFound, SetupError, attempt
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

OWN_MODELS = Path("models")  # where `ranvier train` writes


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
                f"{self.model.name} has no manifest.json with a task; `infer` and `ranvier serve` run it on tensors"
            )
        if name and name not in self._tasks:
            raise BadInput(f"{self.model.name} cannot do the task '{name}'; its tasks: {', '.join(self._tasks)}")
        return self._tasks[name or next(iter(self._tasks))]

    def predict(self, inputs: Iterable[Any], task: str | None = None, **options: bool | int) -> list[Result]:
        """One result for each input, as the task's route gives it, and with the route's options.

        An image is a path, the bytes of a file, a Pillow image or an array. A text is a string or a list of words.
        """
        chosen = self.task(task)
        given = [attempt(chosen.from_python, each) for each in as_list(inputs)]
        checked = read_options(type(chosen), options)
        results: list[Result] = orjson.loads(encode(chosen.predict(given, checked))) if given else []
        return results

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
