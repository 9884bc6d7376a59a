"""The OpenAPI document, made from the route table."""

import copy
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from pydantic import BaseModel

from ranvier import __version__
from ranvier.api.http.route import Route
from ranvier.engine.served import Served

_PATH_EXAMPLES = {"name": "digits-mlp", "version": "1"}


class Error(msgspec.Struct):
    error: str


def openapi_document(routes: Sequence[Route]) -> dict[str, Any]:
    routes = [route for route in routes if route.summary]
    kinds: list[Any] = [
        Error,
        *(kind for route in routes for kind in (route.request, route.reply, route.result, route.error) if kind),
    ]
    structs = [kind for kind in kinds if not issubclass(kind, BaseModel)]
    _, schemas = msgspec.json.schema_components(structs, ref_template="#/components/schemas/{name}")
    schemas |= {kind.__name__: kind.model_json_schema() for kind in kinds if issubclass(kind, BaseModel)}
    paths: dict[str, Any] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
        if route.example:
            schemas[route.request.__name__]["examples"] = [route.example]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Ranvier", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def with_columns(document: dict[str, Any], live: Sequence[Served]) -> dict[str, Any]:
    """A copy that describes the rows of each model whose columns have names."""
    document = copy.deepcopy(document)
    schemas = document["components"]["schemas"]
    for served in live:
        for task in served.tasks.values():
            if row := task.row_schema():
                name = re.sub(r"[^\w.-]", "_", f"Row.{served.model.name}", flags=re.ASCII)
                schemas[name] = msgspec.json.schema(row)["$defs"][row.__name__] | {
                    "title": f"A row for {served.model.name}"
                }
                listed = schemas[f"{type(task).__name__}Request"]["properties"][task.fields[0].name]
                listed["items"]["anyOf"].append({"$ref": f"#/components/schemas/{name}"})
    return document


def _operation(route: Route) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, "example": _PATH_EXAMPLES[name]}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    if route.query:
        options = msgspec.json.schema(route.query)["$defs"][route.query.__name__]["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in options.items()]
    reply = _results_of(route.result) if route.result else _reference(route.reply) if route.reply else None
    operation: dict[str, Any] = {
        "summary": route.summary,
        "parameters": parameters,
        "security": {"open": [], "key": [{}, {"key": []}], "admin": [{"key": []}]}[route.access],
        "responses": {
            "200": {"description": "The answer."} | ({"content": _json(reply)} if reply else {}),
            "default": {
                "description": "What is wrong, where, and what was expected.",
                "content": _json(_reference(route.error or Error)),
            },
        },
    }
    if route.request:
        file = {route.media_type: {"schema": {"type": "string", "format": "binary"}}} if route.media_type else {}
        operation["requestBody"] = {"content": _json(_reference(route.request)) | file}
    return operation


def _results_of(result: type) -> dict[str, Any]:
    """One result for each input, or the error that made that input unusable."""
    results = {"type": "array", "items": {"anyOf": [_reference(result), _reference(Error)]}}
    properties = {"model": {"type": "string"}, "version": {"type": "string"}, "results": results}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _reference(kind: type) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{kind.__name__}"}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
