"""A row of the route table."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ranvier.api.http.call import ErrorWriter, HttpCall
from ranvier.api.keys import Access
from ranvier.engine.core import Engine
from ranvier.tasks.base import Task

type Parameters = dict[str, str]  # from the path
type Handler = Callable[[Parameters, list[HttpCall]], None]


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    handler: Handler
    summary: str = ""  # a route without one is left out of the OpenAPI document
    access: Access = "key"
    request: Any = None  # the schemas of its JSON
    reply: Any = None
    task: type[Task[Any]] | None = None  # without a model for which it is left out too
    error: Any = None  # where it is not the usual one
    write_error: ErrorWriter | None = None
    admit: Handler | None = None  # refuses overload before a body is read


def per_model(method: str, ending: str, handler: Handler, summary: str, **more: Any) -> list[Route]:
    return [
        Route(method, f"/v2/models/{{name}}{ending}", handler, f"{summary}.", **more),
        Route(method, f"/v2/models/{{name}}/versions/{{version}}{ending}", handler, f"{summary}, by version.", **more),
    ]


def one_by_one(engine: Engine, reply_to: Callable[[Parameters, HttpCall], Awaitable[bytes]]) -> Handler:
    """A handler for a route that runs no model, and so has nothing to share between its calls."""

    def handle(parameters: Parameters, calls: list[HttpCall]) -> None:
        for call in calls:
            engine.answer_with(call, reply_to(parameters, call))

    return handle
