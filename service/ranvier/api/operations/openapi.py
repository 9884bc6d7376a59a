"""The OpenAPI document, made from the route table and from what is loaded, so that each of its examples runs."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import cycle, islice
from typing import Annotated, Any

import msgspec
import orjson
from msgspec import Meta, defstruct
from pydantic import BaseModel

from ranvier import __version__
from ranvier.api.http.route import Route
from ranvier.api.inference.schemas import InferRequest
from ranvier.api.operations.overview import default_version
from ranvier.api.tasks.openai import EmbeddingRequest
from ranvier.engine.catalogue import Catalogue
from ranvier.engine.served import Served
from ranvier.runtime.routing import Routing
from ranvier.tasks.base import Task

type Schema = dict[str, Any]

LARGEST_EXAMPLE = 200_000  # values, which is a colour picture of the usual size
_SCHEMAS = "#/components/schemas/"
_BEARER = {"type": "http", "scheme": "bearer"}
_SECURITY: Schema = {"open": [], "key": [{}, {"key": []}], "admin": [{"admin": []}]}


class Error(msgspec.Struct):
    error: str


def openapi_document(routes: Sequence[Route], catalogue: Catalogue) -> Schema:
    live = [served for each in catalogue.deployments.values() for served in each.live_versions[:1]]
    loaded = [task for served in (*live, *catalogue.loaded()) for task in served.tasks.values()]  # live columns win
    shown = min(live, key=_example_size, default=None)
    schemas: Schema = {}
    paths: Schema = {}
    for route in routes:
        able = [task for task in loaded if route.task and task.name == route.task.name]
        if route.summary and (able or not route.task):
            operation = paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas, shown)
            if route.task and not route.request:
                _add_task(operation, schemas, route.task, able)
            if example := _example(route, catalogue, shown):
                operation["requestBody"]["content"]["application/json"]["example"] = example
    return {
        "openapi": "3.1.0",
        "info": {"title": "Ranvier", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": _BEARER, "admin": _BEARER}},
    }


def _operation(route: Route, schemas: Schema, shown: Served | None) -> Schema:
    examples = {"name": shown.model.name, "version": shown.model.version} if shown else {}
    answer = {"content": _json(_reference(route.reply, schemas))} if route.reply else {}
    error = _json(_reference(route.error or Error, schemas))
    return {
        "summary": route.summary,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            | ({"example": examples[name]} if examples else {})
            for name in re.findall(r"{(\w+)}", route.path)
        ],
        "security": _SECURITY[route.access],
        "responses": {
            "200": {"description": "The answer."} | answer,
            "default": {"description": "What is wrong, where, and what was expected.", "content": error},
        },
    } | ({"requestBody": {"content": _json(_reference(route.request, schemas))}} if route.request else {})


def _add_task(operation: Schema, schemas: Schema, task: type[Task[Any]], able: Sequence[Task[Any]]) -> None:
    """Its request has only the options and columns of the models that are loaded."""
    file = {task.media_type: {"schema": {"type": "string", "format": "binary"}}} if task.media_type else {}
    operation["requestBody"] = {"content": _json(_reference(_request_of(task), schemas)) | file}
    request, lists = schemas[_request_of(task).__name__], [field.name for field in task.fields]
    options = {name: request["properties"][name] for each in able for name in each.option_names()}
    request["properties"] = {name: request["properties"][name] for name in lists} | options
    request["required"] = [*task.required_options, *(lists if len(lists) == 1 else ())]
    request |= {"oneOf": [{"required": [name]} for name in lists]} if len(lists) > 1 else {}
    for name in task.required_options:
        del options[name]["default"]
    operation["parameters"] += [{"name": name, "in": "query", "schema": schema} for name, schema in options.items()]

    for each in able:
        name = re.sub(r"[^\w.-]", "_", f"Row.{each.model.name}", flags=re.ASCII)
        if name not in schemas and (row := each.row_schema()):
            schemas[name] = msgspec.json.schema(row)["$defs"][row.__name__] | {"title": f"A row for {each.model.name}"}
            request["properties"][lists[0]]["items"]["anyOf"].append({"$ref": _SCHEMAS + name})

    results = {"type": "array", "items": {"anyOf": [_reference(task.result, schemas), _reference(Error, schemas)]}}
    reply = {"model": {"type": "string"}, "version": {"type": "string"}, "results": results}
    operation["responses"]["200"]["content"] = _json({"type": "object", "properties": reply, "required": list(reply)})


@cache
def _request_of(task: type[Task[Any]]) -> type:
    fields: list[Any] = [
        (field.name, Annotated[list[field.schema], Meta(description=f"{field.rule[0].upper()}{field.rule[1:]}.")])  # type: ignore[name-defined]
        for field in task.fields
    ]
    return defstruct(f"{task.__name__}Request", fields, bases=(task.options,))


def _example(route: Route, catalogue: Catalogue, shown: Served | None) -> Any:
    if route.task:
        body = default_version(catalogue, route.task.name).tasks[route.task.name].example_body()
        return {"input": body["texts"]} if route.request is EmbeddingRequest else body
    if shown and route.request is Routing:  # as it stands, so that sending it changes nothing
        return catalogue.deployment(shown.model.name).routing.model_dump(exclude_none=True)
    if shown and route.request is InferRequest and _example_size(shown) <= LARGEST_EXAMPLE:
        return (probe := shown.model.findings.probe) and {"inputs": list(map(_in_full, probe.example()))}
    return None


def _in_full(tensor: Schema) -> Schema:
    return tensor | {"data": list(islice(cycle(tensor["data"]), math.prod(tensor["shape"])))}


def _example_size(served: Served) -> float:
    probe = served.model.findings.probe
    return sum(math.prod(probe.shape(spec, 1)) for spec in served.signature.inputs.values()) if probe else math.inf


def _reference(kind: type, schemas: Schema) -> Schema:
    """Adds it to `schemas`, with all that it refers to."""
    schemas |= orjson.loads(_components(kind))
    return {"$ref": _SCHEMAS + kind.__name__}


@cache
def _components(kind: type) -> bytes:
    """As JSON, so that each document has a copy of its own."""
    if issubclass(kind, BaseModel):
        own = kind.model_json_schema(ref_template=_SCHEMAS + "{model}")
        return orjson.dumps(own.pop("$defs", {}) | {kind.__name__: own})
    _, schemas = msgspec.json.schema_components([kind], ref_template=_SCHEMAS + "{name}")
    for schema in schemas.values():
        schema["properties"].pop("shared_memory_region", None)  # which is only ever refused
    return orjson.dumps(schemas)


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
