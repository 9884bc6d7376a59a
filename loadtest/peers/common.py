"""What every peer shares: the same files, on one thread of the same ONNX Runtime."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import orjson

PORT = int(os.environ.get("PORT", "0"))
MAX_BATCH = 64


def load(name: str) -> Callable[[Any], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    provider = "CUDAExecutionProvider" if os.environ.get("DEVICE") == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(os.environ[f"MODEL_{name}"], options, [provider])
    return lambda pixels: session.run(["probabilities"], {"pixels": pixels})[0]


def from_json(body: bytes) -> Any:
    return np.array(orjson.loads(body)["inputs"][0]["data"], np.float32).reshape(-1, 784)


def to_json(probabilities: Any) -> bytes:
    return orjson.dumps({"outputs": [{"data": probabilities.ravel()}]}, option=orjson.OPT_SERIALIZE_NUMPY)


def from_raw(body: bytes) -> Any:
    return np.frombuffer(body, np.float32).reshape(-1, 784)
