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
    """The model as a function of one table. One with several inputs gets a column each."""
    session = _session(name)
    names = [given.name for given in session.get_inputs()]
    if len(names) > 1:
        return lambda rows: session.run(["probabilities"], dict(zip(names, rows.T.copy()[..., None], strict=True)))[0]
    return lambda rows: session.run(["probabilities"], {names[0]: rows})[0]


def load_for_records(name: str) -> Callable[[list[Any]], list[bytes]]:
    """The model as a function from requests of one record each to their replies."""
    session = _session(name)
    dtypes = {given.name: object if "string" in given.type else np.float32 for given in session.get_inputs()}

    def answer(bodies: list[bytes]) -> list[bytes]:
        records = [orjson.loads(body)["rows"][0] for body in bodies]
        inputs = {name: np.array([[each[name]] for each in records], dtype) for name, dtype in dtypes.items()}
        labels, shares = (output.tolist() for output in session.run(None, inputs))
        results = (
            {"label": label, "confidence": max(own), "probabilities": {"no": own[0], "yes": own[1]}}
            for label, own in zip(labels, shares, strict=True)
        )
        return [orjson.dumps({"results": [result]}) for result in results]

    return answer


def _session(name: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    provider = "CUDAExecutionProvider" if os.environ.get("DEVICE") == "cuda" else "CPUExecutionProvider"
    return onnxruntime.InferenceSession(orjson.loads(os.environ["MODELS"])[name], options, [provider])
