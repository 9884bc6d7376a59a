"""Ranvier serves ONNX models."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ranvier.predictor import Predictor

__version__ = "0.2.0"

# These libraries read their settings once, as they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["BENTOML_DO_NOT_TRACK"] = "true"
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def load(model: str | os.PathLike[str], version: str | None = None) -> Predictor:
    """A model to run in this process, given its name, its folder or its .onnx file."""
    from ranvier.predictor import Predictor  # importing the package stays quick

    return Predictor(model, version)
