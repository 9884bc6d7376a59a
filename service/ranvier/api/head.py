"""All that is known of an HTTP request before its body. It is never changed, so equal heads can share one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ranvier.api.keys import Access, Guard
from ranvier.engine.core import Engine
from ranvier.engine.served import Served
from ranvier.errors import RanvierError

if TYPE_CHECKING:
    from ranvier.api.exchange import Exchange


class Answers(NamedTuple):
    """To the next few requests of a convoy, which were run together."""

    served: Served
    replies: list[tuple[bytes, bytes]]  # each a body and its header lines
    run_seconds: float


class Together(NamedTuple):
    """How a route answers a convoy."""

    answer: "Callable[[Engine, Head, list[bytes]], Iterator[Answers]]"
    longest_body: int  # that it reads quickly enough to stay on the loop


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: "Callable[[Exchange], None] | None"  # None for BentoML's own routes
    summary: str = ""  # a route without one is left out of the OpenAPI document
    access: Access = "key"
    request: Any = None  # the pydantic models that describe its JSON
    reply: Any = None
    files: tuple[str, ...] = ()  # other media types that its body may have
    check_room: "Callable[[Exchange], None] | None" = None  # lets overload be refused before the body is read
    together: Together | None = None


@dataclass(frozen=True, slots=True)
class Head:
    route: Route
    headers: dict[bytes, bytes] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)  # from the path
    query: tuple[tuple[str, str], ...] = ()
    length: int = 0  # as declared; 0 for a chunked body
    is_head_only: bool = False
    guard: Guard | None = None
    refusal: tuple[type[RanvierError], str] | None = None
    request_id: bytes | None = None
    reply_headers: bytes = b""
    reply_coding: bytes | None = None
    wants_timing: bool = False
