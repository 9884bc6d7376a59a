"""The OpenAPI document, made from the route table."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, create_model
from pydantic.json_schema import models_json_schema

from ranvier import __version__
from ranvier.api.head import Route
from ranvier.api.schemas import Error
from ranvier.tasks.base import Options

_REFERENCE = "#/components/schemas/{model}"
_PATH_EXAMPLES = {"name": "digits-mlp", "version": "1"}


def results_of(result: type[BaseModel]) -> type[BaseModel]:
    """A task's reply: one result for each input, or the error that made that input unusable."""
    return create_model(f"{result.__name__}Results", model=str, version=str, results=list[result | Error])  # type: ignore[valid-type]


def openapi_document(routes: Sequence[Route]) -> dict[str, Any]:
    routes = [route for route in routes if route.summary]
    models = dict.fromkeys([Error, *(model for route in routes for model in (route.request, route.reply) if model)])
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    paths: dict[str, Any] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Ranvier", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, "example": _PATH_EXAMPLES[name]}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    operation: dict[str, Any] = {
        "summary": route.summary,
        "parameters": parameters,
        "security": {"open": [], "key": [{}, {"key": []}], "admin": [{"key": []}]}[route.access],
        "responses": {
            "200": {"description": "The answer."} | ({"content": _json(route.reply)} if route.reply else {}),
            "default": {"description": "What is wrong, where, and what was expected.", "content": _json(Error)},
        },
    }
    if route.request:
        files = {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in route.files}
        operation["requestBody"] = {"content": _json(route.request) | files}
        if issubclass(route.request, Options):
            options = Options.model_json_schema()["properties"].items()
            parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in options]
    return operation


def _json(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}
