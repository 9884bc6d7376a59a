"""A typed BentoML method for each task, made from what the task says of itself."""

import asyncio
import operator
from collections.abc import Callable
from concurrent.futures import Future
from functools import reduce
from http import HTTPStatus
from inspect import Parameter, Signature
from types import UnionType
from typing import Any, get_args

import bentoml
import msgspec
from bentoml.exceptions import BentoMLException

from ranvier.api.http.call import http_status
from ranvier.errors import RanvierError
from ranvier.tasks import TASKS
from ranvier.tasks.base import Task


def with_task_methods[Service: type](service: Service) -> Service:
    for task in TASKS:
        setattr(service, task.method(), bentoml.api(_method_for(task)))
    return service


async def answer_of(submit: Callable[..., Future[Any]], *arguments: Any) -> Any:
    """An error keeps its status, so that a service which lets it pass answers a bad input with a 400."""
    try:
        return await asyncio.wrap_future(submit(*arguments))
    except RanvierError as error:
        status = HTTPStatus(http_status(error))
        raise BentoMLException.error_mapping.get(status, BentoMLException)(str(error), error_code=status) from None


def _method_for(task: type[Task[Any]]) -> Callable[..., Any]:
    field, kind = task.fields[0], Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        Parameter("self", kind),
        Parameter(field.name, kind, annotation=list[_for_pydantic(field.schema)]),  # type: ignore[misc]
        *(Parameter(o.name, kind, default=o.default, annotation=o.type) for o in msgspec.structs.fields(task.options)),
    ]
    signature = Signature(parameters, return_annotation=dict[str, Any])

    async def method(*arguments: Any, **named: Any) -> Any:
        given = signature.bind(*arguments, **named).arguments
        service, inputs = given.pop("self"), given.pop(field.name)
        return await answer_of(service.caller.predict, task, inputs, given)

    method.__name__, method.__doc__ = task.method(), f"{task.summary} As `POST {task.path}` does."
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


def _for_pydantic(schema: Any) -> Any:
    """BentoML describes methods through pydantic, to which a msgspec Struct is best shown as a dictionary."""
    if isinstance(schema, UnionType):
        return reduce(operator.or_, map(_for_pydantic, get_args(schema)))
    return dict[str, Any] if isinstance(schema, msgspec.StructMeta) else schema
