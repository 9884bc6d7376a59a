"""The Open Inference Protocol over gRPC, on the same loop, engine and queues as HTTP."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

import grpc
from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError

from ranvier import errors
from ranvier.api import descriptions
from ranvier.api.gateway import Gateway
from ranvier.api.grpc_codec import read_request, whole_number, write_reply
from ranvier.api.inference import presenting_seconds
from ranvier.api.keys import Access
from ranvier.api.model_routes import refuse_overrides
from ranvier.engine.call import USABLE_REQUEST_ID, Call
from ranvier.protocol import SERVICE
from ranvier.runtime.signature import Array
from ranvier.transport.gathering import Gathering

Method: TypeAlias = Callable[[Gateway, "GrpcCall", Any], Awaitable[Any]]  # gives bytes, or the reply's fields

_CODES: dict[type[errors.RanvierError], grpc.StatusCode] = {
    errors.BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.Unauthorised: grpc.StatusCode.UNAUTHENTICATED,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.TooLarge: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlinePassed: grpc.StatusCode.DEADLINE_EXCEEDED,
}


class GrpcCall(Call):
    def __init__(self, gateway: Gateway, route: str, metadata: dict[str, Any], size: int) -> None:
        given_id = metadata.get("x-request-id", "").encode()
        super().__init__(gateway.engine.ledger, route, given_id if USABLE_REQUEST_ID.fullmatch(given_id) else None)
        self.metadata, self.size = metadata, size
        self.error: errors.RanvierError | None = None
        self.answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()

    def succeed(self, reply: bytes) -> None:
        if not self.answer.done():  # the caller's leaving cancels it
            self.answer.set_result(reply)

    def refuse(self, error: errors.RanvierError) -> None:
        self.error = error
        self.finish(_CODES.get(type(error), grpc.StatusCode.INTERNAL).name, error)
        self.succeed(b"")

    def traceparent(self) -> str:
        return str(self.metadata.get("traceparent", ""))


async def start_grpc(gateway: Gateway) -> grpc.aio.Server:
    settings = gateway.settings
    options = {
        "grpc.max_receive_message_length": min(settings.max_body_bytes, 2**31 - 1),
        "grpc.max_metadata_size": settings.max_header_bytes,
        "grpc.so_reuseport": 1,  # every worker listens on the one port
    }
    handlers = {name: _handler(gateway, name, method, access) for name, (method, access) in _METHODS.items()}
    server = grpc.aio.server(options=list(options.items()))
    server.add_registered_method_handlers(SERVICE.full_name, handlers)
    address = (
        f"[{settings.host}]:{settings.grpc_port}" if ":" in settings.host else f"{settings.host}:{settings.grpc_port}"
    )
    if settings.tls_key and settings.tls_certificate:
        pair = settings.tls_key.read_bytes(), settings.tls_certificate.read_bytes()
        server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(address)
    await server.start()
    return server


def _handler(gateway: Gateway, name: str, method: Method, access: Access) -> Any:
    descriptor, route, guard = SERVICE.methods_by_name[name], f"grpc/{name}", gateway.keys.guard(access)
    request_class, reply_class = map(message_factory.GetMessageClass, (descriptor.input_type, descriptor.output_type))

    gathering = Gathering()

    async def handle_in_company(raw: bytes, context: Any) -> bytes:
        gathering.in_flight += 1
        try:
            await gathering.wait_for_company()
            return await handle(raw, context)
        finally:
            gathering.in_flight -= 1

    async def handle(raw: bytes, context: Any) -> bytes:
        call = GrpcCall(gateway, route, dict(context.invocation_metadata()), len(raw))
        try:
            if access == "admin" and not gateway.settings.admin_key:
                raise errors.NotFound(f"{name} exists only when the server has an admin key")
            if guard:
                guard(call.metadata.get("authorization", "").encode())
            reply = await method(gateway, call, request_class.FromString(raw))
            if not call.gone:
                call.finish("OK")
                return (
                    reply
                    if isinstance(reply, bytes)
                    else json_format.ParseDict(reply, reply_class()).SerializeToString()
                )
        except DecodeError:
            call.fail(errors.BadInput(f"the request is not a valid {name} message"))
        except Exception as error:
            call.fail(error)
        finally:
            call.abandon()
        context.set_code(_CODES.get(type(call.error or errors.Internal()), grpc.StatusCode.INTERNAL))
        context.set_details(str(call.error)[:2000])
        return b""

    return grpc.unary_unary_rpc_method_handler(handle_in_company if method is _infer else handle)


async def _infer(gateway: Gateway, call: GrpcCall, request: Any) -> bytes:
    engine = gateway.engine
    served = engine.admit(call, request.model_name, request.model_version)
    call.hold(call.size)
    if timeout := whole_number(request.parameters, "timeout"):
        call.shorten_deadline(timeout / 1e6)

    def run(decoded: Any) -> None:
        tensors, demand, outputs = decoded

        def reply(arrays: list[Array]) -> None:
            write = partial(write_reply, served, request.id, outputs, arrays)
            engine.offloader.run(presenting_seconds(arrays, 5e-9), call, write, call.succeed, is_late=True)

        engine.infer(call, served, tensors, demand, reply)

    is_copy = request.raw_input_contents and not served.has_strings
    engine.offloader.run(
        call.size * (1e-9 if is_copy else 5e-8), call, partial(read_request, served.signature, request), run
    )
    return await call.answer


async def _live(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return {"live": True}


async def _ready(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return {"ready": gateway.is_ready}


async def _server(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return descriptions.SERVER


async def _model_ready(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return {"ready": descriptions.is_model_ready(gateway.engine.catalogue, request.name, request.version)}


async def _metadata(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return descriptions.metadata(gateway.engine.catalogue, request.name, request.version)


async def _config(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return {"config": descriptions.config(gateway.engine.catalogue.version(request.name, request.version))}


async def _statistics(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    snapshot = await gateway.watcher.snapshot()
    return descriptions.statistics(gateway.engine.catalogue, snapshot, request.name or None, request.version or None)


async def _index(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    return {"models": descriptions.index(gateway.engine.catalogue, only_ready=request.ready)}


async def _load(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    refuse_overrides(request.parameters)
    await gateway.admin.load(request.model_name)
    return {}


async def _unload(gateway: Gateway, call: GrpcCall, request: Any) -> Any:
    await gateway.admin.unload(request.model_name)
    return {}


_METHODS: dict[str, tuple[Method, Access]] = {
    "ServerLive": (_live, "open"),
    "ServerReady": (_ready, "open"),
    "ServerMetadata": (_server, "key"),
    "ModelReady": (_model_ready, "key"),
    "ModelMetadata": (_metadata, "key"),
    "ModelInfer": (_infer, "key"),
    "ModelConfig": (_config, "key"),
    "ModelStatistics": (_statistics, "key"),
    "RepositoryIndex": (_index, "key"),
    "RepositoryModelLoad": (_load, "admin"),
    "RepositoryModelUnload": (_unload, "admin"),
}
