"""Hands calls from Python to the engine. Any thread may call, and those that call together share a run."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

import orjson

from ranvier.api.http.call import http_status
from ranvier.api.inference.work import TensorWork
from ranvier.api.methods.arrays import ArrayCodec, ArrayRequest, as_arrays
from ranvier.api.tasks.request import request_from_python
from ranvier.api.tasks.routes import serve_task
from ranvier.engine.call import Call, Group
from ranvier.engine.core import Engine
from ranvier.engine.inbox import Inbox
from ranvier.errors import RanvierError, Unavailable
from ranvier.runtime.signature import Array, Tensors
from ranvier.tasks.base import Task

CLOSING_POLL_SECONDS = 0.05

Target = tuple[type[Task[Any]] | None, Any, Any]  # a task or plain inference, the model and the version


class MethodCall(Call):
    answer: Future[Any]
    outputs: Tensors | None = None  # of plain inference, which has no body

    def send(self, body: bytes, group: Group) -> None:
        if self.answer.set_running_or_notify_cancel():
            self.answer.set_result(self.outputs or orjson.loads(body))

    def send_error(self, error: RanvierError, group: Group) -> None:
        if self.answer.set_running_or_notify_cancel():
            self.answer.set_exception(type(error)(str(error)))  # its own, since raising it adds to it

    def status_of(self, error: RanvierError) -> int:
        return http_status(error)


class MethodCaller:
    def __init__(self, engine: Engine) -> None:
        """On the engine's loop."""
        self._engine, self._loop = engine, asyncio.get_running_loop()
        self._inbox = Inbox[Target, MethodCall](engine.turn, self._serve)
        self._codec = ArrayCodec(_keep_outputs, is_binary=True)
        self._unanswered: set[Future[Any]] = set()

    def predict(self, task: type[Task[Any]], inputs: Iterable[Any], options: Mapping[str, Any]) -> Future[Any]:
        request = request_from_python(task, inputs, options, self._engine.settings)
        return self._submit((task, request.options.model, request.options.version), task.method(), request)

    def infer(self, model: str, inputs: Mapping[str, Any], version: str | None) -> Future[Any]:
        return self._submit((None, model, version), "infer", ArrayRequest(model, as_arrays(inputs), version))

    async def close(self) -> None:
        """Returns once every call that it took is answered."""
        self._engine.is_draining = True
        while self._unanswered:
            await asyncio.sleep(CLOSING_POLL_SECONDS)

    def _submit(self, target: Target, method: str, request: Any) -> Future[Any]:
        tracker, answer = self._engine.tracker, Future[Any]()
        self._unanswered.add(answer)
        answer.add_done_callback(self._unanswered.discard)
        if self._engine.is_draining:
            answer.set_exception(Unavailable("the service is closed"))
            return answer
        call = MethodCall(
            answer, tracker=tracker, request_id=tracker.request_id(None), route=f"/{method}", request=request
        )
        answer.add_done_callback(partial(_if_cancelled, partial(self._loop.call_soon_threadsafe, call.abandon)))
        self._loop.call_soon_threadsafe(self._inbox.add, target, call)
        return answer

    def _serve(self, target: Target, calls: list[MethodCall]) -> None:
        task, name, version = target
        if task:
            serve_task(self._engine, task, name, version, calls)
        else:
            self._engine.serve(self._codec, name, None if version is None else str(version), calls)


def _if_cancelled(abandon: Callable[[], object], answer: Future[Any]) -> None:
    if answer.cancelled():
        abandon()


def _keep_outputs(work: TensorWork, arrays: list[Array]) -> list[bytes]:
    shares = [work.shares_of(output, array) for output, array in zip(work.wanted, arrays)]
    for call, own in zip(work.calls, zip(*shares)):
        # A view would keep its neighbours' rows alive, and within reach.
        call.outputs = {name: array.copy() if len(work.calls) > 1 else array for name, array in zip(work.outputs, own)}
    return [b""] * len(work.calls)
