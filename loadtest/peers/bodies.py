"""The quickest reading and writing that we know of, for the peers that leave it to their user. It checks nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import orjson
import simdjson

WIDTHS = {"digits-mlp": 784, "float-mlp": 640, "columns": 16}
FORMS = [(model, form) for model in WIDTHS for form in ("json", "raw") if (model, form) != ("columns", "raw")]

_parser = simdjson.Parser()


def reader(model: str, form: str) -> Callable[[bytes], Any]:
    """Gives rows that `table` takes."""
    width = WIDTHS[model]
    if form == "raw":
        return lambda body: np.frombuffer(body, np.float32).reshape(-1, width)
    if model == "columns":  # on lists of one number orjson is the quicker
        return lambda body: [[given["data"][0] for given in orjson.loads(body)["inputs"]]]
    return lambda body: numbers(body, "/inputs/0/data").reshape(-1, width)


def numbers(body: bytes, pointer: str) -> Any:
    return np.frombuffer(_parser.parse(body).at_pointer(pointer).as_buffer(of_type="d"))


def table(requests: list[Any]) -> Any:
    if isinstance(requests[0], list):
        return np.array([row for rows in requests for row in rows], np.float32)
    return requests[0].astype(np.float32, copy=False) if len(requests) == 1 else np.concatenate(requests, dtype="f")


def writer(form: str) -> Callable[[Any], bytes]:
    if form == "raw":
        return np.ndarray.tobytes
    return lambda rows: orjson.dumps({"outputs": [{"data": rows.ravel()}]}, option=orjson.OPT_SERIALIZE_NUMPY)
