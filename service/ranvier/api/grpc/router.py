"""Takes the gRPC calls of one turn of the loop, and hands each method its own as a group."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ranvier.api.grpc.call import GrpcCall, timeout_seconds
from ranvier.api.keys import Access, Keys
from ranvier.engine.core import Engine
from ranvier.engine.inbox import Inbox
from ranvier.errors import WrongMethod


@dataclass(frozen=True, eq=False)
class Method:
    route: str  # its name in the metrics
    handler: Callable[[list[GrpcCall]], None]
    access: Access = "key"
    is_streaming: bool = False  # each message on its stream is a call, with one reply


class GrpcRouter:
    def __init__(self, engine: Engine, keys: Keys, methods: Mapping[bytes, Method]) -> None:
        self._engine = engine
        self._methods = {path: (method, keys.guard(method.access)) for path, method in methods.items()}
        self.submit = Inbox[Method, GrpcCall](engine.turn, self._serve).add  # takes a call whose message is whole

    def screen(self, call: GrpcCall, headers: dict[bytes, bytes]) -> Method:
        """The call's method. Raises if its headers rule it out, so that its message is never read."""
        try:
            method, guard = self._methods[headers[b":path"]]
        except KeyError:
            raise WrongMethod(f"there is no method {headers.get(b':path', b'')[:100].decode('latin-1')}") from None
        call.route = method.route
        if guard:
            guard(headers.get(b"authorization", b""))
        if b"grpc-timeout" in headers:
            call.shorten_timeout(timeout_seconds(headers[b"grpc-timeout"]))
        return method

    def _serve(self, method: Method, calls: list[GrpcCall]) -> None:
        self._engine.expand(calls, method.handler)
