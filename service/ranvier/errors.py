"""The kinds of failure that a caller can see. Each transport maps them to its own statuses."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError


class RanvierError(Exception):
    """A failure whose message is written for the user."""


class BadInput(RanvierError):
    """Malformed or unusable input."""


class Unauthorised(RanvierError):
    """A missing or wrong key."""


class Forbidden(RanvierError):
    """A request from a web page of another site."""


class NotFound(RanvierError):
    """An unknown route, model or version."""


class WrongMethod(RanvierError):
    """A known route asked with another HTTP method, or an unknown gRPC method."""


class Stalled(RanvierError):
    """An upload that stopped making progress."""


class TooLarge(RanvierError):
    """Input past a stated limit."""


class HeadersTooLarge(RanvierError):
    """Request headers past their limit."""


class Unavailable(RanvierError):
    """The server is full or not ready; the same request may succeed later."""


class DeadlinePassed(RanvierError):
    """The request waited longer than it was allowed to."""


class Internal(RanvierError):
    """A fault of ours. The details go to the log, not to the caller."""


class RunFault(RanvierError):
    """A run that failed through no fault in its input."""


class OutOfMemory(RunFault):
    """A run that needed more memory than it may have."""


class DeviceFault(RunFault):
    """A run that the GPU failed."""


class DeviceLost(DeviceFault):
    """A fault after which this process can run nothing more on the GPU."""


class SetupError(RanvierError):
    """A model, setting or data set that cannot be used."""


def printable(text: str) -> str:
    """A file's name or a caller's text may hold what UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def attempt[Value](read: Callable[..., Value], *arguments: Any) -> Value | RanvierError:
    """The result of reading one input among many, or the error in its place."""
    try:
        return read(*arguments)
    except RanvierError as error:
        return type(error)(str(error))  # without the traceback, which holds the input


def describe(error: ValidationError) -> str:
    """Pydantic's first complaint, in one line and without the value, which may be secret or huge."""
    first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"]))[:200]
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
