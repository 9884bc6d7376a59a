"""What every peer shares: the same files, on one thread of the same ONNX Runtime."""

import os
from collections.abc import Callable
from typing import Any

import onnxruntime
import orjson

PORT = int(os.environ.get("PORT", "0"))
MAX_BATCH = 64


def load(name: str) -> Callable[[Any], Any]:
    """The model as a function of one table. One with several inputs gets a column each."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    provider = "CUDAExecutionProvider" if os.environ.get("DEVICE") == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(orjson.loads(os.environ["MODELS"])[name], options, [provider])
    names = [given.name for given in session.get_inputs()]
    if len(names) > 1:
        return lambda rows: session.run(["probabilities"], dict(zip(names, rows.T.copy()[..., None], strict=True)))[0]
    return lambda rows: session.run(["probabilities"], {names[0]: rows})[0]
