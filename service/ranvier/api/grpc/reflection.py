"""Describes our gRPC services to tools such as grpcurl."""

from typing import Any

from ranvier.api.grpc.call import Status
from ranvier.protocol import HEALTH, INFERENCE, POOL, REFLECTION, message_class

_Response = message_class("ServerReflectionResponse", REFLECTION.file.package)


def reflect(request: Any) -> Any:
    """No file imports another, so each answer has one."""
    reply = _Response(original_request=request)
    try:
        match request.WhichOneof("question"):
            case "list_services":
                reply.list_services_response.service.add(name=INFERENCE.full_name)
                reply.list_services_response.service.add(name=HEALTH.full_name)
                return reply
            case "file_by_filename":
                file = POOL.FindFileByName(request.file_by_filename)
            case _:
                file = POOL.FindFileContainingSymbol(request.file_containing_symbol)
        reply.file_descriptor_response.file_descriptor_proto.append(file.serialized_pb)
    except KeyError:
        reply.error_response.error_code, reply.error_response.error_message = Status.NOT_FOUND, "there is no such name"
    return reply
