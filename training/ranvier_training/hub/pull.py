"""Fetches a model's graph or weights and its settings. None of a repository's code is fetched, let alone run."""

import shutil
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from httpx2 import HTTPError
from huggingface_hub import model_info, snapshot_download
from huggingface_hub.errors import HFValidationError

from ranvier.errors import SetupError
from ranvier.manifest import DataSource, Manifest
from ranvier.predictor import Predictor
from ranvier.runtime.model_card import GRAPHS, graph_in, is_hugging_face
from ranvier_training.export.versions import manifest_json, new_version

_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model")  # with the folders of sentence-transformers' modules
_OTHER_FORMATS = ["onnx/*.json", "openvino/*", "coreml/*"]
_WEIGHTS = "model.safetensors"


def pull(source: str, folder: Path, export: Callable[[Path, Path], None]) -> Path:
    """`source` is an id on the hub, or a folder. Returns the new version's folder."""
    if Path(source).is_dir():
        files, origin = Path(source), DataSource(name=Path(source).resolve().name, licence="not stated", credit="")
    else:
        files, origin = _download(source)
    if not is_hugging_face(files):
        raise SetupError(f"{source} has no config.json with a tokenizer or a preprocessor_config.json")

    def write(staged: Path) -> None:
        for file in (*files.glob("*"), *files.glob("[0-9]*_*/config.json")):
            if file.is_file() and any(fnmatch(file.name, each) for each in _SETTINGS) and file.name != "manifest.json":
                (target := staged / file.relative_to(files)).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, target)
        if graph := graph_in(files):
            for file in graph.parent.glob("model.onnx*"):  # with any external data
                shutil.copyfile(file, staged / file.name)
        else:
            export(files, staged)
        task = Predictor(staged).task().manifest_task
        manifest = Manifest(format=1, task=task, description=origin.name, data=[origin])
        (staged / "manifest.json").write_bytes(manifest_json(manifest))

    return new_version(folder, write)


def _download(hub_id: str) -> tuple[Path, DataSource]:
    try:
        info = model_info(hub_id)
        names = {each.rfilename for each in info.siblings or ()}
        graph = next((name for name in GRAPHS if name in names), None)
        if not (graph or _WEIGHTS in names):
            raise SetupError(f"{hub_id} has neither model.onnx nor model.safetensors; pickled weights can run code")
        wanted = [*_SETTINGS, f"{graph}*" if graph else _WEIGHTS]
        folder = snapshot_download(hub_id, revision=info.sha, allow_patterns=wanted, ignore_patterns=_OTHER_FORMATS)
    except (OSError, HTTPError, HFValidationError) as error:
        raise SetupError(f"cannot fetch {hub_id}: {str(error).splitlines()[0]}") from None
    licence = (info.card_data and info.card_data.get("license")) or "not stated"
    return Path(folder), DataSource(name=hub_id, licence=str(licence), credit=f"Its publisher; revision {info.sha}")
