"""The protobuf messages of `inference.proto`.

They are built from its compiled form in a pool of their own, so they need no generated code, tie us to
no protobuf release, and cannot clash with a client library's messages of the same package.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_POOL = descriptor_pool.DescriptorPool()
_FILES = descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("inference.binpb").read_bytes())
_POOL.Add(_FILES.file[0])

SERVICE = _POOL.FindServiceByName("inference.GRPCInferenceService")


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"inference.{name}"))
