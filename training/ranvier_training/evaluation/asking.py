"""The two ways to put questions to a model: in this process, or over HTTP."""

import base64
import os
import urllib.error
import urllib.request
from collections.abc import Sequence
from functools import partial
from typing import Any

import orjson

from ranvier.encoding.json_documents import encode
from ranvier.errors import SetupError
from ranvier.predictor import Predictor
from ranvier.tasks import TASKS
from ranvier.tasks.base import Result
from ranvier_training.evaluation.measures import Ask

SEED = 0  # so that a generator's score can be repeated
_AT_ONCE = 100
_TASKS = {task.name: task for task in TASKS}


def in_process(predictor: Predictor) -> Ask:
    return partial(_in_chunks, lambda task, inputs: predictor.predict(inputs, task, seed=SEED))


def request_for(model: str, task: str, inputs: Sequence[Any]) -> tuple[str, bytes]:
    """The path and the body."""
    path, names = _TASKS[task].path, [field.name for field in _TASKS[task].fields]
    field = "tokens" if "tokens" in names and isinstance(inputs[0], list) else names[0]
    listed = [base64.b64encode(each).decode() if isinstance(each, bytes) else each for each in inputs]
    return path, encode({field: listed, "model": model, "seed": SEED})


def over_http(url: str, model: str) -> Ask:
    def ask(task: str, inputs: Sequence[Any]) -> list[Result]:
        path, body = request_for(model, task, inputs)
        key = os.environ.get("RANVIER_API_KEYS", "").split(",")[0]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        request = urllib.request.Request(url.rstrip("/") + path, body, headers)
        try:
            with urllib.request.urlopen(request, timeout=120) as reply:
                results: list[Result] = orjson.loads(reply.read())["results"]
        except urllib.error.HTTPError as error:
            with error:
                raise SetupError(f"{url} answered {error.code}: {error.read(500).decode(errors='replace')}") from None
        return results

    return partial(_in_chunks, ask)


def _in_chunks(ask: Ask, task: str, inputs: Sequence[Any]) -> list[Result]:
    size = len(inputs) if task == "generate-digits" else _AT_ONCE  # each request would draw the same noise
    return [result for start in range(0, len(inputs), size) for result in ask(task, inputs[start : start + size])]
