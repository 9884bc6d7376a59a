"""The building blocks of a task's schemas. The same declarations validate a request and document it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from ranvier.encoding.json_documents import mismatch
from ranvier.errors import BadInput

_Name = Annotated[str, Meta(max_length=255)]
_Version = Annotated[str, Meta(max_length=20)]


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What every task takes. A task with more subclasses it."""

    model: Annotated[_Name | None, Meta(description="Which model; the task's default if left out.")] = None
    version: Annotated[_Version | int | None, Meta(description="Which version; as routed if left out.")] = None


Attention = Annotated[bool, Meta(description="Add the attention weights, on models that have them.")]
Truncate = Annotated[bool, Meta(description="Cut off a text that is too long for the model, rather than refuse it.")]
LONGEST_QUESTION = 10_000  # characters


class AttentionOptions(Options, frozen=True, kw_only=True):
    attention: Attention = False


@dataclass(frozen=True)
class InputField:
    """A field of the JSON body that may list the inputs. Each is read alone, so a bad one spoils only its result."""

    name: str
    schema: Any  # of one input
    rule: str  # the schema in words, for errors and the OpenAPI document
    reader: Callable[[InputField, Raw], Any] | None = None  # where there is more to do than `validated`

    def from_json(self, text: Raw) -> Any:
        return self.reader(self, text) if self.reader else self.validated(text)

    def validated(self, text: Raw) -> Any:
        try:
            return self._decoder.decode(text)
        except msgspec.ValidationError as error:
            raise self._mismatch(error) from None
        except msgspec.DecodeError, UnicodeDecodeError:
            raise BadInput("a string in the JSON is not valid Unicode") from None

    def from_python(self, value: Any) -> Any:
        try:
            return msgspec.convert(value, self.schema)
        except msgspec.ValidationError as error:
            raise self._mismatch(error) from None

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self.schema)

    def _mismatch(self, error: msgspec.ValidationError) -> BadInput:
        return BadInput(f"{self.rule} ({mismatch(error)})")


class Label(Struct):
    label: str
    confidence: float
