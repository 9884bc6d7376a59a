"""What a Hugging Face folder says of its model. Only JSON is read, so nothing in the folder is ever run."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from ranvier.errors import SetupError
from ranvier.files import read_text

GRAPHS = ("model.onnx", "onnx/model.onnx")  # as optimum exports one, and as the hub holds one
_PREPARERS = ("tokenizer.json", "vocab.txt", "preprocessor_config.json")


def is_hugging_face(folder: os.PathLike[str]) -> bool:
    return os.path.isfile(Path(folder, "config.json")) and any(os.path.isfile(Path(folder, x)) for x in _PREPARERS)


def graph_in(folder: Path) -> Path | None:
    return next((folder / name for name in GRAPHS if os.path.isfile(folder / name)), None)


def folder_of(graph: Path) -> Path | None:
    """The Hugging Face folder that a graph belongs to."""
    folder = graph.parent.parent if graph.parent.name == "onnx" else graph.parent
    return folder if is_hugging_face(folder) else None


class ModelCard:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def config(self) -> Any:
        return self.read("config.json")

    def read(self, name: str) -> Any:
        """Empty where there is no such file."""
        try:
            return orjson.loads(read_text(self.folder / name))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot read {name}: {error}") from None

    def is_for(self, head: str) -> bool:
        """`head` is the end of a class's name, such as 'ForTokenClassification'."""
        return any(name.endswith(head) for name in self.config.get("architectures") or ())

    @cached_property
    def labels(self) -> list[str]:
        named = self.config.get("id2label") or {n: f"LABEL_{n}" for n in range(self.config.get("num_labels", 2))}
        return [label for _, label in sorted((int(number), str(label)) for number, label in named.items())]
