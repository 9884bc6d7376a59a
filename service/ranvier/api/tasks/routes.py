"""A route for each task, made from what the task says of itself."""

from typing import Any

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Parameters, Route
from ranvier.api.tasks.codec import TaskCodec
from ranvier.api.tasks.request import RequestReader
from ranvier.engine.call import Group
from ranvier.engine.core import Engine
from ranvier.engine.work import Reject
from ranvier.errors import RanvierError
from ranvier.tasks import TASKS
from ranvier.tasks.base import Task
from ranvier.tasks.schemas import Options


def task_routes(engine: Engine) -> list[Route]:
    return [
        Route(
            "POST", task.path, TaskHandler(engine, task, RequestReader(task, engine.settings)), task.summary, task=task
        )
        for task in TASKS
    ]


class TaskHandler:
    """The body may name the model, so it is decoded before the calls are routed."""

    def __init__(self, engine: Engine, task: type[Task[Any]], reader: RequestReader) -> None:
        self._engine, self._task, self._reader = engine, task, reader

    def __call__(self, parameters: Parameters, calls: list[HttpCall]) -> None:
        self._engine.offloader.read(calls, self._reader.seconds_for, self._decode, self._serve)

    def _decode(self, calls: list[HttpCall], reject: Reject) -> dict[tuple[Any, Any], list[HttpCall]]:
        by_model: dict[tuple[Any, Any], list[HttpCall]] = {}
        by_url: dict[bytes, Options] = {}
        for call in calls:
            try:
                request = call.request = self._reader.read(call, by_url)
            except Exception as error:
                reject(call, error)
            else:
                by_model.setdefault((request.options.model, request.options.version), []).append(call)
        return by_model

    def _serve(self, by_model: dict[tuple[Any, Any], list[HttpCall]]) -> None:
        for (name, version), calls in by_model.items():
            serve_task(self._engine, self._task, name, version, calls)


def serve_task(engine: Engine, task: type[Task[Any]], name: str | None, version: object, calls: list[Any]) -> None:
    """Each call's `request` is its TaskRequest."""
    try:
        name = name or engine.catalogue.default_model(task.name, task.default_model)
    except RanvierError as error:
        Group(calls).fail(error)
    else:
        engine.serve(TaskCodec(task.name), name, None if version is None else str(version), calls)
