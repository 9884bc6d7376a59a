"""The routes that describe or manage models."""

import asyncio
from collections.abc import Callable
from inspect import isawaitable
from typing import Annotated, Any

import msgspec
from pydantic import ValidationError

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Handler, Parameters, Route, one_by_one, per_model
from ranvier.api.operations import descriptions
from ranvier.api.operations.overview import examples, overview
from ranvier.encoding.json_documents import decode, encode
from ranvier.engine.admin import Admin
from ranvier.engine.core import Engine
from ranvier.engine.watcher import Watcher
from ranvier.errors import BadInput, TooLarge, describe
from ranvier.runtime.routing import Routing

LARGEST_BODY = 1 << 16
_REPOSITORY = "/v2/repository/models/{name}"


class IndexRequest(msgspec.Struct):
    ready: Annotated[bool, msgspec.Meta(description="List only those that take requests.")] = False


class LoadRequest(msgspec.Struct):
    parameters: dict[str, Any] = {}


def model_routes(engine: Engine, watcher: Watcher) -> list[Route]:
    catalogue = engine.catalogue

    async def loaded(_: bytes) -> Any:
        return await asyncio.to_thread(overview, catalogue, await watcher.snapshot())

    async def each_example(_: bytes) -> Any:
        return {"examples": await asyncio.to_thread(list, examples(catalogue))}

    async def statistics(_: bytes, name: str | None = None, version: str | None = None) -> Any:
        return descriptions.statistics(catalogue, await watcher.snapshot(), name, version)

    async def drift(_: bytes, name: str) -> Any:
        return await watcher.drift(catalogue.version(name))

    def metadata(_: bytes, name: str, version: str | None = None) -> Any:
        return descriptions.metadata(catalogue, name, version)

    def ready(_: bytes, name: str, version: str | None = None) -> Any:
        return {"name": catalogue.version(name, version).model.name, "ready": True}

    def config(_: bytes, name: str, version: str | None = None) -> Any:
        return descriptions.config(catalogue.version(name, version))

    def index(body: bytes) -> Any:
        return descriptions.index(catalogue, only_ready=_read(body, IndexRequest).ready)

    return [
        Route(
            "GET", "/v1/models", _json(engine, loaded), "List the loaded models, with their tasks, traffic and scores."
        ),
        Route("GET", "/v1/examples", _json(engine, each_example), "Give a valid request for each loaded model."),
        Route("GET", "/v1/models/{name}/drift", _json(engine, drift), "Compare recent traffic with its baseline."),
        Route("GET", "/v2", _json(engine, lambda _: descriptions.SERVER), "Describe the server."),
        Route("GET", "/v2/models/stats", _json(engine, statistics), "Count the work of every model."),
        *per_model("GET", "", _json(engine, metadata), "Describe a model's inputs and outputs"),
        *per_model("GET", "/ready", _json(engine, ready), "Whether a model takes requests"),
        *per_model("GET", "/config", _json(engine, config), "A model's configuration in Triton's terms"),
        *per_model("GET", "/stats", _json(engine, statistics), "Count a model's work"),
        Route("POST", "/v2/repository/index", _json(engine, index), "List every version on disk.", "key", IndexRequest),
    ]


def admin_routes(engine: Engine, admin: Admin) -> list[Route]:
    def route(method: str, ending: str, answer: Callable[..., Any], summary: str, **schemas: Any) -> Route:
        return Route(method, f"{_REPOSITORY}/{ending}", _json(engine, answer), summary, "admin", **schemas)

    def load(body: bytes, name: str) -> Any:
        return admin.load(name, _read(body, LoadRequest).parameters)

    def routing(_: bytes, name: str) -> Routing:
        return engine.catalogue.deployment(name).routing

    def reroute(body: bytes, name: str) -> Any:
        try:
            return admin.reroute(name, Routing.model_validate_json(body or b"{}"))
        except ValidationError as error:
            raise BadInput(describe(error)) from None

    return [
        route("POST", "load", load, "Load a model."),
        route("POST", "unload", lambda _, name: admin.unload(name), "Unload a model."),
        route("GET", "routing", routing, "Show how traffic is split.", reply=Routing),
        route("PUT", "routing", reroute, "Split traffic between versions.", request=Routing, reply=Routing),
        route("POST", "rollback", lambda _, name: admin.roll_back(name), "Return to the last version.", reply=Routing),
    ]


def check_small(body: bytes) -> None:
    if len(body) > LARGEST_BODY:
        raise TooLarge(f"this route takes a body of at most {LARGEST_BODY:,} bytes")


def _json(engine: Engine, answer: Callable[..., Any]) -> Handler:
    """`answer` takes the body and the path's parameters, and may be a coroutine."""

    async def reply_to(parameters: Parameters, call: HttpCall) -> bytes:
        check_small(call.body)
        if isawaitable(document := answer(call.body, **parameters)):
            document = await document
        return encode(document.model_dump() if isinstance(document, Routing) else {} if document is None else document)

    return one_by_one(engine, reply_to)


def _read[Body](body: bytes, schema: type[Body]) -> Body:
    return decode(msgspec.json.Decoder(schema), body or b"{}")
