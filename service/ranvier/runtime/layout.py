"""Finds models on disk: in Triton's layout, `<repository>/<name>/<version>/model.onnx`, as single files, or as
Hugging Face folders."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ranvier.errors import SetupError
from ranvier.runtime.model_card import graph_in, is_hugging_face

ORT_FORMAT = "it is in ONNX Runtime's own .ort format, which hides its graph; serve the .onnx file that it came from"
NO_GRAPH = "it has no model.onnx; `ranvier pull` exports one from this folder"

type Stamp = tuple[tuple[str, int, int, int, int], ...]  # changes whenever any of the files does


@dataclass(frozen=True)
class Source:
    """Where one model lies, and the state of its files."""

    path: Path  # the model's folder, or its single file
    versions: dict[int, tuple[Path, Stamp]]  # each version's folder, or else its graph
    config_stamp: Stamp = ()
    routing_stamp: Stamp = ()

    @property
    def is_single_file(self) -> bool:
        return self.path.suffix.lower() == ".onnx" and not os.path.isdir(self.path)

    @property
    def routing_file(self) -> Path:
        return self.path.with_suffix(".routing.json") if self.is_single_file else self.path / "routing.json"


@dataclass
class Scan:
    sources: dict[str, Source] = field(default_factory=dict)
    faults: dict[Path, str] = field(default_factory=dict)  # entries that are no model; each affects only itself


def fingerprint(*stamps: Stamp) -> str:
    """Unlike a stamp, it outlasts a new mount or a change of owner."""
    lasting = [(name, size, modified) for stamp in stamps for name, _, size, _, modified in stamp]
    return hashlib.sha256(ascii(lasting).encode()).hexdigest()[:16]


def find_sources(paths: Iterable[Path], *, is_strict: bool = False) -> dict[str, Source]:
    """Raises for a fault in the paths themselves, and where it is strict for one in a repository's entries too."""
    roots = [Path(os.path.abspath(path)) for path in paths]
    found = scan(roots)
    for path, fault in found.faults.items():
        if is_strict or path in roots:
            raise SetupError(f"cannot serve {path}: {fault}")
    return found.sources


def scan(paths: Iterable[Path], serving: Container[Path] = ()) -> Scan:
    """Of two entries with one name, the one that is already serving keeps it, or else a folder, or else the first."""
    found, roots = Scan(), dict.fromkeys(Path(os.path.abspath(path)) for path in paths)
    named = [pair for root in roots for pair in _sources_in(root, found.faults)]
    stems = Counter(name for name, source in named if source.path in roots)
    for name, source in sorted(named, key=lambda pair: (pair[1].path not in serving, pair[1].is_single_file)):
        if stems[name] > 1 and source.path in roots and source.is_single_file:
            name = _name_by_folder(source.path)
        if (first := found.sources.setdefault(name, source)).path != source.path:
            found.faults[source.path] = (
                f"two models are named '{name}': this and {first.path.name} in {first.path.parent.name}"
            )
    return found


def _name_by_folder(file: Path) -> str:
    """Exporters call every file model.onnx, and often put it in a folder called onnx or by a number."""
    folder = next((up.name for up in file.parents if up.name != "onnx" and not up.name.isdigit()), "")
    return folder if file.stem == "model" else f"{folder}-{file.stem}"


def _sources_in(root: Path, faults: dict[Path, str]) -> Iterator[tuple[str, Source]]:
    if not os.path.exists(root):
        faults[root] = "it does not exist"
    elif os.path.isfile(root) and root.suffix.lower() not in (".onnx", ".ort"):
        faults[root] = "it is neither an .onnx file nor a repository folder"
    try:
        is_repository = os.path.isdir(root) and not (is_hugging_face(root) or _is_model_folder(root))
        paths = list(map(Path, _entries(root))) if is_repository else [] if root in faults else [root]
    except OSError as error:
        faults[root], paths = f"cannot read it: {error.strerror}", []
    for path in paths:
        try:
            if os.path.isdir(path) and (source := _model_folder(path)).versions:
                yield _checked(path.name), source
            elif is_hugging_face(path) and (graph := graph_in(path)):
                yield _checked(path.name), replace(source, versions={1: (graph, _hugging_face_stamp(path))})
            elif is_hugging_face(path):
                faults[path] = NO_GRAPH
            elif path.suffix.lower() == ".onnx" and not os.path.isdir(path):
                yield _checked(path.stem), _single_file(path)
            elif path.suffix.lower() == ".ort" and (path == root or not os.path.exists(path.with_suffix(".onnx"))):
                faults[path] = ORT_FORMAT
        except UnicodeError:
            faults[path] = "its name is not UTF-8"
        except (OSError, RecursionError) as error:
            faults[path] = f"cannot read it: {getattr(error, 'strerror', error)}"


def _checked(name: str) -> str:
    return name.encode().decode()


def _is_model_folder(folder: Path) -> bool:
    """As opposed to a repository. It goes by most of the entries, so that one stray folder does not decide."""

    def holds_model(entry: os.DirEntry[str]) -> bool:
        return _is_version(entry) and any(os.path.isfile(Path(entry, name)) for name in ("model.onnx", "model.ort"))

    entries = _entries(folder)
    if not (versions := sum(map(holds_model, entries))):
        return False
    models = sum(any(map(holds_model, _entries(entry))) for entry in entries if os.path.isdir(entry))
    return versions >= models


def _single_file(path: Path) -> Source:
    # External data is named after its model, as in `x.onnx.data` or `x.onnx_data`.
    siblings = _entries(path.parent)
    own = _stamp(entry for entry in siblings if entry.name.startswith((path.name, f"{path.stem}.data")))
    routing = _stamp(entry for entry in siblings if entry.name == f"{path.stem}.routing.json")
    return Source(path, {1: (path, own)}, routing_stamp=routing)


def _model_folder(folder: Path) -> Source:
    entries = _entries(folder)
    versions = {int(entry.name): (Path(entry), _stamp(_files_below(entry))) for entry in entries if _is_version(entry)}
    files = list(filter(os.path.isfile, entries))
    config = _stamp(entry for entry in files if entry.name.endswith((".pbtxt", ".txt")))  # with its label files
    return Source(folder, versions, config, _stamp(entry for entry in files if entry.name == "routing.json"))


def _hugging_face_stamp(folder: Path) -> Stamp:
    """Without what the server itself writes there, or the weights in other formats."""
    entries = [each for entry in _entries(folder) for each in (_entries(entry) if os.path.isdir(entry) else [entry])]
    own = (each for each in entries if each.name.startswith("model.onnx") or each.name.endswith((".json", ".txt")))
    return _stamp(each for each in own if each.name != "routing.json" and ".held-" not in each.name)


def _is_version(entry: os.DirEntry[str]) -> bool:
    return entry.name.isascii() and entry.name.isdigit() and os.path.isdir(entry)


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    """Hidden names are work in progress. A folder that is closed to us, such as lost+found, holds nothing."""
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name)
    except PermissionError:
        return []


def _files_below(folder: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    for entry in _entries(folder):
        yield from _files_below(entry) if entry.is_dir(follow_symlinks=False) else [entry]


def _stamp(entries: Iterable[os.DirEntry[str]]) -> Stamp:
    statuses = ((entry.name, entry.stat()) for entry in entries if os.path.isfile(entry))
    return tuple(
        (name, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns) for name, status in statuses
    )
