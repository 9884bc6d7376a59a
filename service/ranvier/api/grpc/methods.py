"""The table of gRPC methods."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError

from ranvier.api.grpc.call import GrpcCall
from ranvier.api.grpc.reflection import reflect
from ranvier.api.grpc.router import Method
from ranvier.api.inference.grpc import SMALL_MESSAGE, GrpcCodec
from ranvier.api.keys import Access
from ranvier.api.operations import descriptions
from ranvier.api.operations.models import check_small
from ranvier.encoding.messages import parsed_size
from ranvier.engine.admin import Admin
from ranvier.engine.core import Engine
from ranvier.engine.watcher import Watcher
from ranvier.errors import BadInput, NotFound, RanvierError
from ranvier.protocol import HEALTH, INFERENCE, REFLECTION, message_class

_InferRequest = message_class("ModelInferRequest")
_OLDER_REFLECTION = "grpc.reflection.v1alpha.ServerReflection"  # the same messages, and all that some tools know


def grpc_methods(engine: Engine, watcher: Watcher, admin: Admin) -> dict[bytes, Method]:
    catalogue, methods = engine.catalogue, {}

    def add(name: str, answer: Callable[[Any], Any], access: Access = "key", service: Any = INFERENCE) -> None:
        """`answer` gives the reply or its fields, and may be a coroutine."""
        descriptor = service.methods_by_name[name]
        if access == "admin" and not engine.settings.admin_key:
            answer, access = partial(_refuse_admin, name), "key"
        handler = partial(_one_by_one, engine, partial(_reply, descriptor, answer))
        method = Method(f"grpc/{name}", handler, access, descriptor.client_streaming)
        methods[f"/{service.full_name}/{name}".encode()] = method

    async def statistics(model: Any) -> Any:
        return descriptions.statistics(catalogue, await watcher.snapshot(), model.name or None, model.version or None)

    def index(request: Any) -> Any:
        entries = descriptions.index(catalogue, only_ready=request.ready)
        return {"models": [{key: entry[key] for key in ("name", "version", "state", "reason")} for entry in entries]}

    add("ServerLive", lambda _: {"live": True}, "open")
    add("ServerReady", lambda _: {"ready": engine.is_ready}, "open")
    add("ServerMetadata", lambda _: descriptions.SERVER)
    add("ModelReady", lambda model: {"ready": descriptions.is_model_ready(catalogue, model.name, model.version)})
    add("ModelMetadata", lambda model: descriptions.metadata(catalogue, model.name, model.version))
    add("ModelConfig", lambda model: {"config": descriptions.config(catalogue.version(model.name, model.version))})
    add("ModelStatistics", statistics)
    add("RepositoryIndex", index)
    add("RepositoryModelLoad", lambda request: admin.load(request.model_name, request.parameters), "admin")
    add("RepositoryModelUnload", lambda request: admin.unload(request.model_name), "admin")
    add("Check", partial(_health, engine), "open", HEALTH)
    add("ServerReflectionInfo", reflect, "key", REFLECTION)
    reflection = methods[f"/{REFLECTION.full_name}/ServerReflectionInfo".encode()]
    return methods | {
        f"/{INFERENCE.full_name}/ModelInfer".encode(): Method("grpc/ModelInfer", partial(_infer, engine, GrpcCodec())),
        f"/{_OLDER_REFLECTION}/ServerReflectionInfo".encode(): reflection,
    }


def _infer(engine: Engine, codec: GrpcCodec, calls: list[GrpcCall]) -> None:
    by_model: dict[tuple[str, str], list[GrpcCall]] = {}
    for call in calls:
        try:
            if len(call.body) > SMALL_MESSAGE:
                call.hold(min(parsed_size(call.body), engine.budget.limit - call.bytes_held))
            request = call.request = _InferRequest.FromString(call.body)
        except DecodeError:
            call.fail(BadInput("the request is not a valid ModelInfer message"))
        except RanvierError as error:
            call.fail(error)
        else:
            by_model.setdefault((request.model_name, request.model_version), []).append(call)
    for (name, version), own in by_model.items():
        engine.serve(codec, name, version, own)


def _health(engine: Engine, request: Any) -> Any:
    """The server as a whole is serving when it is ready. `liveness` is serving while it runs, even as it drains."""
    if request.service not in ("", INFERENCE.full_name, "liveness"):
        raise NotFound(f"there is no service '{request.service[:100]}'; expected none, or 'liveness'")
    return {"status": "SERVING" if engine.is_ready or request.service == "liveness" else "NOT_SERVING"}


def _refuse_admin(name: str, request: Any) -> None:
    raise NotFound(f"{name} exists only when the server has an admin key")


def _one_by_one(engine: Engine, reply_to: Callable[[GrpcCall], Awaitable[bytes]], calls: list[GrpcCall]) -> None:
    for call in calls:
        engine.answer_with(call, reply_to(call))


async def _reply(descriptor: Any, answer: Callable[[Any], Any], call: GrpcCall) -> bytes:
    request_class, reply_class = map(message_factory.GetMessageClass, (descriptor.input_type, descriptor.output_type))
    check_small(call.body)
    try:
        reply = answer(request_class.FromString(call.body))
    except DecodeError:
        raise BadInput(f"the request is not a valid {descriptor.name} message") from None
    if isawaitable(reply):
        reply = await reply
    if not isinstance(reply, reply_class):
        reply = json_format.ParseDict(reply or {}, reply_class())
    encoded: bytes = reply.SerializeToString()
    return encoded
