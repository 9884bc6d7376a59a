"""The BentoML service: `bentoml serve ranvier.bento:Ranvier`, `bentoml build`, and what `ranvier serve` runs."""

import asyncio
import os
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import bentoml
import orjson
import uvicorn.config
from bentoml.exceptions import BentoMLException
from starlette.applications import Starlette
from uvicorn.server import ServerState

from ranvier.api.http.call import HttpCall
from ranvier.application import Application
from ranvier.settings import Settings, load_settings
from ranvier.transport.http import HttpConnection


class RoutesFirst(bentoml.Service[Any]):  # type: ignore[misc]
    """Puts our routes in front of BentoML's middleware, which costs many times what a small model does."""

    def to_asgi(self, is_main: bool = True) -> Starlette:
        """`bentoml serve` calls this just before it starts uvicorn, whose default protocol becomes ours."""
        worker = (bentoml.server_context.worker_index or 1) - 1
        shared_folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")  # BentoML makes one for each server
        settings = load_settings(workers=self.config.get("workers", 1))
        application, app = self.assemble(settings, worker, Path(shared_folder) if shared_folder else None)
        uvicorn.config.HTTP_PROTOCOLS["auto"] = partial(_UnderUvicorn, application)  # type: ignore[assignment]
        return app

    def assemble(self, settings: Settings, worker: int, shared_folder: Path | None) -> tuple[Application, Starlette]:
        """BentoML's app answers its own routes, and its lifespan starts and stops the application."""
        app = super().to_asgi()
        application = self.context.state["application"] = Application(settings, worker, shared_folder, app)
        return application, app


class _UnderUvicorn(HttpConnection):
    """uvicorn tells the connections in its own list when it stops, and waits until that list is empty."""

    def __init__(self, application: Application, server_state: ServerState, **_: Any) -> None:
        super().__init__(application.connections, application.router)
        self._listed: set[Any] = server_state.connections

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._listed.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._listed.discard(self)

    def shutdown(self) -> None:
        self.engine.is_draining = True
        self.close_if_idle()


class _Reply(asyncio.Future[bytes]):
    """Takes the place of a connection for a method's call."""

    def write_reply(self, call: HttpCall, header_lines: bytes, body: bytes) -> None:
        if not self.cancelled():
            self.set_result(body)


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
        application, answer = self._application, _Reply()
        tracker, body = application.engine.tracker, orjson.dumps(fields)
        call = HttpCall(
            answer, b"POST", path.encode(), {}, tracker=tracker, request_id=tracker.request_id(None), body=body
        )
        application.router.submit_trusted(call)  # the key was checked on the way to this method
        try:
            reply: dict[str, Any] = orjson.loads(await answer)
        finally:
            call.abandon()
        if call.status != HTTPStatus.OK:
            raise BentoMLException(reply["error"], error_code=HTTPStatus(int(call.status)))
        return reply


service: Any = Ranvier  # the decorator has made it a RoutesFirst, which its annotation does not say
