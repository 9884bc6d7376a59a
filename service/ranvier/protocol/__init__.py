"""The protobuf messages and services of the `.proto` files here.

They are built from the compiled form in a pool of their own, so they need no generated code, tie us to
no protobuf release, and cannot clash with a client library's messages of the same package.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("services.binpb").read_bytes()).file:
    POOL.Add(_file)

INFERENCE = POOL.FindServiceByName("inference.GRPCInferenceService")
HEALTH = POOL.FindServiceByName("grpc.health.v1.Health")
REFLECTION = POOL.FindServiceByName("grpc.reflection.v1.ServerReflection")


def message_class(name: str, package: str = "inference") -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"{package}.{name}"))
