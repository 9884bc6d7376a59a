"""The routes that describe or manage models. None is on the hot path, so they are plain coroutines."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ranvier.api import descriptions
from ranvier.api.exchange import Exchange
from ranvier.api.json_codec import encode
from ranvier.api.schemas import IndexRequest, LoadRequest
from ranvier.errors import BadInput, TooLarge, describe
from ranvier.monitoring.metrics import count_and_sum
from ranvier.runtime.routing import Routing

Body = TypeVar("Body", bound=BaseModel)

_LARGEST_BODY = 1 << 16


def answers_with_json(handler: Callable[[Exchange], Awaitable[Any]]) -> Callable[[Exchange], None]:
    async def answer(exchange: Exchange) -> None:
        exchange.reply(encode(await handler(exchange)))

    return lambda exchange: exchange.wait_for(answer(exchange))


def refuse_overrides(parameters: Any) -> None:
    for name in parameters:
        raise BadInput(f"the load parameter '{name[:100]}' is not supported; put the files in the repository")


@answers_with_json
async def server(exchange: Exchange) -> Any:
    return descriptions.SERVER


@answers_with_json
async def model_ready(exchange: Exchange) -> Any:
    return {"name": exchange.gateway.engine.catalogue.version(*_named(exchange)).model.name, "ready": True}


@answers_with_json
async def metadata(exchange: Exchange) -> Any:
    return descriptions.metadata(exchange.gateway.engine.catalogue, *_named(exchange))


@answers_with_json
async def config(exchange: Exchange) -> Any:
    return descriptions.config(exchange.gateway.engine.catalogue.version(*_named(exchange)))


@answers_with_json
async def statistics(exchange: Exchange) -> Any:
    gateway, path = exchange.gateway, exchange.head.parameters
    snapshot = await gateway.watcher.snapshot()
    return descriptions.statistics(gateway.engine.catalogue, snapshot, path.get("name"), path.get("version"))


@answers_with_json
async def index(exchange: Exchange) -> Any:
    return descriptions.index(exchange.gateway.engine.catalogue, only_ready=_body(exchange, IndexRequest).ready)


@answers_with_json
async def overview(exchange: Exchange) -> Any:
    counts = (await exchange.gateway.watcher.snapshot())["models"]
    models = [
        {
            "name": served.model.name,
            "version": served.model.version,
            "tasks": list(served.tasks),
            "provider": served.model.session.provider,
            "requests": count_and_sum(counts[served.key]["succeeded"])[0],
        }
        | (served.model.manifest.model_dump(include={"description", "scores"}) if served.model.manifest else {})
        for served in exchange.gateway.engine.catalogue.loaded()
        if served.key in counts
    ]
    return {"models": models}


@answers_with_json
async def load(exchange: Exchange) -> Any:
    refuse_overrides(_body(exchange, LoadRequest).parameters)
    await exchange.gateway.admin.load(_named(exchange)[0])
    return {}


@answers_with_json
async def unload(exchange: Exchange) -> Any:
    await exchange.gateway.admin.unload(_named(exchange)[0])
    return {}


@answers_with_json
async def routing(exchange: Exchange) -> Any:
    return exchange.gateway.engine.catalogue.deployment(_named(exchange)[0]).routing.model_dump()


@answers_with_json
async def reroute(exchange: Exchange) -> Any:
    return (await exchange.gateway.admin.reroute(_named(exchange)[0], _body(exchange, Routing))).model_dump()


@answers_with_json
async def roll_back(exchange: Exchange) -> Any:
    return (await exchange.gateway.admin.roll_back(_named(exchange)[0])).model_dump()


def _named(exchange: Exchange) -> tuple[str, str | None]:
    return exchange.head.parameters["name"], exchange.head.parameters.get("version")


def _body(exchange: Exchange, kind: type[Body]) -> Body:
    if len(exchange.body) > _LARGEST_BODY:
        raise TooLarge(f"this route takes a body of at most {_LARGEST_BODY:,} bytes")
    try:
        return kind.model_validate_json(exchange.body or b"{}")
    except ValidationError as error:
        raise BadInput(describe(error)) from None
