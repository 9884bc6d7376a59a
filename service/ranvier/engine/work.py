"""What the engine needs from a codec. There are three codecs: REST, gRPC and task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from ranvier.engine.call import Call
from ranvier.engine.samples import Sample
from ranvier.engine.served import Served
from ranvier.runtime.signature import Array, Tensors

type Reject = Callable[[Call, Exception], None]
type Outputs = list[list[Array]]  # of each batch


class Work(ABC):
    """The runs that some calls need, and how to turn the outputs into their replies."""

    calls: Sequence[Any]
    batches: Sequence[Tensors]
    outputs: tuple[str, ...]
    reading_seconds = 0.0  # that `halves` and `repeated_on` take

    @abstractmethod
    def writing_seconds(self, outputs: Outputs) -> float: ...

    @abstractmethod
    def reply_bytes(self, outputs: Outputs) -> int:
        """Roughly, for all the calls."""

    @abstractmethod
    def write(self, outputs: Outputs) -> list[bytes]:
        """The body of each call's reply."""

    @abstractmethod
    def sample(self, outputs: Outputs) -> Sample:
        """What was asked and answered, once it is written. It copies nothing."""

    @abstractmethod
    def halves(self) -> Sequence[Work]:
        """The same work for the first and the second half of the calls."""

    @abstractmethod
    def repeated_on(self, other: Served, comparisons: Sequence[Call], outputs: Outputs) -> Work:
        """The same work for another version. It writes AGREED or DISAGREED, against the outputs that this one got."""


class Codec(ABC):
    """Its methods, and those of its work, may run on a thread. They answer nobody, and only read the engine's state."""

    task: str | None = None  # that the version must be able to do

    @abstractmethod
    def reading_seconds(self, served: Served, call: Any) -> float: ...

    @abstractmethod
    def read(self, served: Served, calls: list[Any], reject: Reject) -> list[Work]:
        """Each call is either rejected, with its own error, or in one piece of work."""
