"""Reads Triton's `config.pbtxt`: honours what we can, and refuses by name what would change answers."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
from google.protobuf import text_format

from ranvier.errors import SetupError
from ranvier.files import read_text
from ranvier.protocol import message_class
from ranvier.runtime.graph import reshape_edge
from ranvier.runtime.signature import ANY_SIZE

_Config = message_class("Config")
# The parser cannot skip an unknown `instance_group [...]` without the optional colon. Group 1 is a string or comment.
_LIST_WITHOUT_COLON = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*)|(?<=\w)\s*\[""")
_UNSUPPORTED = {
    "sequence_batching",
    "ensemble_scheduling",
    "batch_input",
    "batch_output",
    "model_operations",
    "model_repository_agents",
}


@dataclass(frozen=True)
class TritonConfig:
    message: Any = field(default_factory=_Config)
    labels: dict[str, list[str]] = field(default_factory=dict)

    @property
    def model_file(self) -> str:
        return Path(self.message.default_model_filename).name or "model.onnx"

    @property
    def max_batch_size(self) -> int | None:
        """0 forbids batching; None leaves it to us."""
        return max(0, self.message.max_batch_size) if self.message.HasField("max_batch_size") else None

    def allowed_versions(self, present: list[int], keep: int) -> tuple[list[int], int]:
        """Which versions may be served, and how many of the newest among them."""
        policy = self.message.version_policy
        match policy.WhichOneof("choice"):
            case "latest":
                return present, policy.latest.num_versions or 1
            case "all":
                return present, len(present)
            case "specific":
                return [version for version in present if version in policy.specific.versions], len(present)
        return present, keep

    def apply_to(self, model: onnx.ModelProto) -> None:
        """Gives inputs and outputs the shapes that Triton's clients saw."""
        batch = [ANY_SIZE] if self.max_batch_size else []
        edges = {value.name: value for value in (*model.graph.input, *model.graph.output)}
        for tensor in (*self.message.input, *self.message.output):
            if tensor.name not in edges:
                raise SetupError(f"config.pbtxt names '{tensor.name}', which is no input or output of the model")
            if tensor.HasField("reshape"):
                reshape_edge(model, tensor.name, [*batch, *tensor.dims], [*batch, *tensor.reshape.shape])


def read_config(folder: Path) -> TritonConfig:
    path = folder / "config.pbtxt"
    if not os.path.exists(path):
        return TritonConfig()
    try:
        text = _LIST_WITHOUT_COLON.sub(lambda match: match[1] or ": [", read_text(path))
        config = text_format.Parse(text, _Config(), allow_unknown_field=True)
        labels = {
            output.name: _read_labels(folder / Path(output.label_filename).name)
            for output in config.output
            if output.label_filename
        }
    except (text_format.ParseError, OSError, UnicodeError) as error:
        raise SetupError(f"config.pbtxt: {error}") from None
    if lacking := _unsupported(config):
        raise SetupError(f"config.pbtxt asks for {', '.join(lacking)}, which Ranvier does not support")
    return TritonConfig(config, labels)


def _read_labels(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).rstrip().split("\n")]


def _unsupported(config: Any) -> list[str]:
    lacking = [descriptor.name for descriptor, _ in config.ListFields() if descriptor.name in _UNSUPPORTED]
    if config.platform not in ("", "onnxruntime_onnx"):
        lacking.append(f"platform {config.platform}")
    if config.backend not in ("", "onnxruntime"):
        lacking.append(f"backend {config.backend}")
    if config.model_transaction_policy.decoupled:
        lacking.append("decoupled")
    for flag in ("is_shape_tensor", "allow_ragged_batch"):
        if any(getattr(tensor, flag, False) for tensor in (*config.input, *config.output)):
            lacking.append(flag)
    return lacking
