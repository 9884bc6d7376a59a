"""Finds models on disk: in Triton's layout, `<repository>/<name>/<version>/model.onnx`, or as single files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ranvier.errors import SetupError

Stamp: TypeAlias = tuple[tuple[str, int, int, int], ...]  # changes whenever any of the files does


@dataclass(frozen=True)
class Source:
    """Where one model lies, and the state of its files."""

    path: Path  # the model's folder, or its single file
    versions: dict[int, tuple[Path, Stamp]]  # each version's folder, or that single file
    config_stamp: Stamp = ()
    routing_stamp: Stamp = ()

    @property
    def is_single_file(self) -> bool:
        return self.path.suffix.lower() == ".onnx" and not self.path.is_dir()

    @property
    def routing_file(self) -> Path:
        return self.path.with_suffix(".routing.json") if self.is_single_file else self.path / "routing.json"


def find_sources(paths: Iterable[Path]) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for path in paths:
        for name, source in _sources_in(Path(os.path.abspath(path))):
            if name in sources and sources[name].path != source.path:
                raise SetupError(f"two models are named '{name}': {sources[name].path} and {source.path}")
            sources[name] = source
    return sources


def _sources_in(path: Path) -> Iterator[tuple[str, Source]]:
    if not path.exists():
        raise SetupError(f"{path} does not exist")
    if path.is_file():
        if path.suffix.lower() != ".onnx":
            raise SetupError(f"{path} is neither an .onnx file nor a repository folder")
        yield path.stem, _single_file(path)
        return
    entries = _entries(path)
    if any(_is_version(entry) and Path(entry, "model.onnx").is_file() for entry in entries):
        yield path.name, _model_folder(path)  # one model's folder, rather than a repository
        return
    for entry in entries:
        if entry.is_dir():
            source = _model_folder(Path(entry))
            if source.versions:
                yield entry.name, source
        elif entry.name.lower().endswith(".onnx"):
            yield Path(entry).stem, _single_file(Path(entry))


def _single_file(path: Path) -> Source:
    # External data is named after its model, as in `x.onnx.data` or `x.onnx_data`.
    siblings = _entries(path.parent)
    own = _stamp(entry for entry in siblings if entry.name.startswith((path.name, f"{path.stem}.data")))
    routing = _stamp(entry for entry in siblings if entry.name == f"{path.stem}.routing.json")
    return Source(path, {1: (path, own)}, routing_stamp=routing)


def _model_folder(folder: Path) -> Source:
    entries = _entries(folder)
    versions = {int(entry.name): (Path(entry), _stamp(_files_below(entry))) for entry in entries if _is_version(entry)}
    files = [entry for entry in entries if entry.is_file()]
    config = _stamp(entry for entry in files if entry.name.endswith((".pbtxt", ".txt")))  # with its label files
    return Source(folder, versions, config, _stamp(entry for entry in files if entry.name == "routing.json"))


def _is_version(entry: os.DirEntry[str]) -> bool:
    return entry.name.isascii() and entry.name.isdigit() and entry.is_dir()


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    """Hidden names are work in progress. A folder that is closed to us, such as lost+found, holds nothing."""
    try:
        return sorted((entry for entry in os.scandir(folder) if entry.name[0] != "."), key=lambda entry: entry.name)
    except PermissionError:
        return []


def _files_below(folder: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    for entry in _entries(folder):
        yield from _files_below(entry) if entry.is_dir(follow_symlinks=False) else [entry]


def _stamp(entries: Iterable[os.DirEntry[str]]) -> Stamp:
    statuses = ((entry.name, entry.stat()) for entry in entries if entry.is_file())
    return tuple((name, status.st_ino, status.st_size, status.st_ctime_ns) for name, status in statuses)
