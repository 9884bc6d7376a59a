"""The BentoML service: `bentoml serve ranvier.bento:Ranvier`, `bentoml build`, and what `ranvier serve` runs."""

import asyncio
import os
from http import HTTPStatus
from pathlib import Path
from typing import Any

import bentoml
import orjson
from bentoml.exceptions import BentoMLException
from starlette.types import ASGIApp

from ranvier.api.exchange import Exchange
from ranvier.api.head import Head
from ranvier.application import Application
from ranvier.settings import load_settings
from ranvier.transport.asgi import AsgiApp


class RoutesFirst(bentoml.Service[Any]):  # type: ignore[misc]
    """Puts our route table in front of BentoML's middleware, which costs many times what a small model does."""

    def to_asgi(self, is_main: bool = True) -> ASGIApp:
        worker = (bentoml.server_context.worker_index or 1) - 1
        shared_folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")  # BentoML makes one for each server
        settings = load_settings(workers=self.config.get("workers", 1))
        return self.asgi_for(Application(settings, worker, Path(shared_folder) if shared_folder else None))

    def asgi_for(self, application: Application) -> ASGIApp:
        self.context.state["application"] = application
        return AsgiApp(application.gateway, super().to_asgi())


@bentoml.service(
    service_class=RoutesFirst,
    metrics={"enabled": False},  # they are labelled by raw path, and so grow without bound
    logging={"access": {"enabled": False}},
    image=bentoml.images.Image(python_version="3.11", lock_python_packages=False),
)
class Ranvier:
    """Each method takes the JSON of its /v1 route, and gives that route's reply."""

    def __init__(self) -> None:
        self._application: Application = service.context.state["application"]

    @bentoml.on_startup
    async def start(self) -> None:
        await self._application.start()

    @bentoml.on_shutdown
    async def stop(self) -> None:
        await self._application.stop()

    @bentoml.api
    async def classify(self, images: list[Any], model: str | None = None, version: str | None = None) -> dict[str, Any]:
        return await self._ask("/v1/digits/classify", images=images, model=model, version=version)

    @bentoml.api
    async def reconstruct(
        self, images: list[Any], model: str | None = None, version: str | None = None
    ) -> dict[str, Any]:
        return await self._ask("/v1/digits/reconstruct", images=images, model=model, version=version)

    @bentoml.api
    async def tag(self, texts: list[str], model: str | None = None, version: str | None = None) -> dict[str, Any]:
        return await self._ask("/v1/text/tag", texts=texts, model=model, version=version)

    async def _ask(self, path: str, **fields: Any) -> dict[str, Any]:
        gateway = self._application.gateway
        answer: asyncio.Future[tuple[int, bytes, bytes]] = asyncio.get_running_loop().create_future()
        route = next(route for route in gateway.routes if route.path == path)
        exchange = Exchange(gateway, Head(route), lambda *reply: answer.set_result(reply))  # the key is already checked
        try:
            exchange.serve(orjson.dumps(fields))
            status, _, body = await asyncio.shield(answer)
        finally:
            exchange.abandon()
        reply: dict[str, Any] = orjson.loads(body)
        if status != HTTPStatus.OK:
            raise BentoMLException(reply["error"], error_code=HTTPStatus(status))
        return reply


service: Any = Ranvier  # the decorator has made it a RoutesFirst, which its annotation does not say
