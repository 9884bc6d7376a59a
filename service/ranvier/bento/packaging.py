"""Builds a Bento that carries Ranvier, its requirements and the models to serve."""

import shutil
from importlib.metadata import distributions, requires, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bentoml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ranvier.errors import SetupError
from ranvier.predictor import load_all
from ranvier.runtime.graph import external_files
from ranvier.runtime.layout import Source, find_sources
from ranvier.runtime.model_card import folder_of
from ranvier.settings import Settings

_PACKAGE = Path(__file__).parents[1]
_NOT_SERVED = (".*", "model.safetensors", "pytorch_model.bin")


class ServingImage(bentoml.images.Image):  # type: ignore[misc]
    def freeze(self, *arguments: Any, **named: Any) -> Any:
        """Only as a Bento is built: inside one, Ranvier is a folder of source, with no metadata to read."""
        self.python_packages(*requirements())
        return super().freeze(*arguments, **named)


def requirements() -> list[str]:
    """What serving needs, at the versions that are installed here."""
    extra = "cuda" if any(distributions(name="onnxruntime-gpu")) else "cpu"
    pins = []
    for needed in map(Requirement, requires("ranvier") or ()):
        if not needed.marker or needed.marker.evaluate({"extra": extra}):
            needed.specifier, needed.marker = SpecifierSet(f"=={version(needed.name)}"), None
            pins.append(str(needed))
    return pins


def build_bento(settings: Settings, name: str) -> str:
    """Its tag. The models take the place of the bundled ones, so the Bento needs no setting to find them."""
    with TemporaryDirectory() as folder:
        package = Path(folder, "ranvier")
        shutil.copytree(_PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__", "exported_models"))
        (repository := package / "exported_models").mkdir()
        if not (sources := find_sources(settings.models, is_strict=True)):
            raise SetupError("no model to put in the Bento; expected NAME.onnx or NAME/VERSION/model.onnx")
        for model, source in sources.items():
            _copy(source, repository / model)
        for model, deployment in load_all([repository], settings, settings.keep_versions).items():
            for failure in deployment.failures.values():
                raise SetupError(f"cannot serve {model}: {failure}")
        try:
            return str(bentoml.build("ranvier.bento:Ranvier", name=name, build_ctx=folder).tag)
        except ValueError as error:  # of the name
            raise SetupError(str(error)) from None


def _copy(source: Source, target: Path) -> None:
    """In a repository's layout, with links followed."""
    if not source.is_single_file:
        shutil.copytree(source.path, target, ignore=shutil.ignore_patterns(*_NOT_SERVED), copy_function=shutil.copyfile)
        return
    folder, first = source.path.parent, target / "1"
    names = external_files(source.path)
    if source.path.name == "model.onnx" and (folder / "manifest.json").is_file():  # with a task's vocabulary
        names |= {file.name for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")}
    copies = {first / name: folder / name for name in names} | {first / "model.onnx": source.path}
    if hugging_face := folder_of(source.path):
        settings = (file for each in ("*.json", "*.txt", "[0-9]*_*/config.json") for file in hugging_face.glob(each))
        copies |= {first / file.relative_to(hugging_face): file for file in settings}
    if source.routing_file.is_file():
        copies[target / "routing.json"] = source.routing_file
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
