"""Reads a task's inputs and options from JSON, from one file, or from a multipart form."""

import base64
import binascii
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import ValidationError
from python_multipart import create_form_parser
from python_multipart.multipart import File, parse_options_header

from ranvier.api import schemas
from ranvier.api.head import Head
from ranvier.api.json_codec import JsonArray, JsonObject, check_number_count, parse, read_array
from ranvier.errors import BadInput, RanvierError, TooLarge, describe
from ranvier.inputs.images import ImageFile
from ranvier.runtime.signature import Array
from ranvier.settings import Settings
from ranvier.tasks.base import Options

_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1000}[{\[]")
_TEXTS_START = re.compile(rb'\s{0,100}{\s{0,100}"(?:texts|tokens|model|version|attention|preview|beam)"\s{0,100}:')
_DOUBLE = np.dtype(np.float64)  # as parsed: a task checks the range, and casts all its inputs at once


@dataclass(frozen=True, eq=False)
class InputKind:
    schema: type[Options]
    fields: Mapping[str, Callable[[Any], Any]]  # the JSON fields that may list the inputs, each with its reader
    from_file: Callable[[bytes, str], Any] | None = None  # given the content and its charset
    media_types: tuple[str, ...] = ()


def read_call(kind: InputKind, head: Head, body: bytes, settings: Settings) -> tuple[list[Any], Options]:
    """An input that cannot be decoded is listed as its error, so that the others are still answered."""
    content_type = head.headers.get(b"content-type", b"")
    media_type, parameters = _media_type(content_type)
    options = list(head.query)
    if kind.from_file and media_type == b"multipart/form-data":
        files = _read_form(content_type, body, options, settings.max_inputs)
        inputs = [_attempt(kind.from_file, file, "utf-8-sig") for file in files]
    elif kind.from_file and body and not _is_json(media_type, body, kind):
        inputs = [kind.from_file(body, parameters.get(b"charset", b"utf-8-sig").decode("latin-1"))]
    else:
        inputs = _read_json(kind, body, options, settings)
    if not inputs:
        raise BadInput(f"the request has no inputs; expected at least one in '{next(iter(kind.fields))}'")
    return inputs, read_options(tuple(options))


def _is_json(media_type: bytes, body: bytes, kind: InputKind) -> bool:
    """curl calls everything a form unless told otherwise, so the body itself has the last word."""
    takes_text = "text/plain" in kind.media_types
    if takes_text and media_type == b"text/plain":  # which is also what a browser's fetch calls any string
        return bool(_TEXTS_START.match(body))
    return bool(_JSON_START.match(body)) or (media_type == b"application/json" and (takes_text or body.isascii()))


def _read_json(kind: InputKind, body: bytes, options: list[Any], settings: Settings) -> list[Any]:
    document = parse(body, settings.max_json_numbers)
    names = list(document) if len(document) < 20 else []
    fields = [name for name in names if name in kind.fields]
    if len(fields) != 1 or not isinstance(listed := document[fields[0]], JsonArray):
        raise BadInput(f"expected a JSON object with one list, {' or '.join(map(repr, kind.fields))}, and any options")
    options += [(name, document.get(name)) for name in names if name not in kind.fields]
    _check_count(len(listed), settings.max_inputs)
    inputs = [_attempt(kind.fields[fields[0]], value) for value in listed]
    if len(body) > settings.max_json_numbers:
        count = sum([given.size for given in inputs if isinstance(given, np.ndarray)])
        check_number_count(count, settings.max_json_numbers)
    return inputs


def _read_form(content_type: bytes, body: bytes, options: list[Any], most: int) -> list[bytes]:
    files: list[bytes] = []

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        files.append(file.file_object.read())
        _check_count(len(files), most)

    def on_field(field: Any) -> None:
        options.append((field.field_name.decode(errors="replace"), (field.value or b"").decode(errors="replace")))

    limits = {"MAX_MEMORY_FILE_SIZE": len(body), "MAX_FIELDS": 20, "MAX_FIELD_SIZE": 1000}
    try:
        parser = create_form_parser({"Content-Type": content_type}, on_field, on_file, limits)
        parser.write(body)
        parser.finalize()
    except ValueError as error:
        raise BadInput(f"the multipart body is malformed: {error}") from None
    if not body[-200:].rstrip().endswith(b"--"):
        raise BadInput("the multipart body is cut short")
    return files


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise TooLarge(f"the request has over {most:,} inputs")


def _attempt(read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except RanvierError as error:
        return type(error)(str(error))  # without the traceback, which holds the body


@lru_cache(maxsize=64)
def _media_type(content_type: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    try:
        media_type, parameters = parse_options_header(content_type)
    except ValueError:
        raise BadInput("the Content-Type header is malformed") from None
    return media_type.lower(), parameters


@lru_cache(maxsize=256)
def read_options(pairs: Iterable[tuple[str, Any]]) -> Options:
    try:
        return Options.model_validate(dict(pairs))
    except ValidationError as error:
        raise BadInput(f"option {describe(error)}; the options are {', '.join(Options.model_fields)}") from None


def _numbers(value: Any) -> Array:
    return read_array(value, _DOUBLE, may_be_null=False)


def _image(value: Any) -> ImageFile | Array:
    if isinstance(value, JsonArray):
        return _numbers(value)
    if not isinstance(value, str):
        raise BadInput(
            "an image must be a base64 string, a data: URL or a list of pixels; for one image, list it alone"
        )
    if value.startswith(("http://", "https://", "file:")):
        raise BadInput("the server fetches no URL; send the image itself")
    try:
        encoded = value.partition(",")[2] if value.startswith("data:") else value
        return ImageFile(base64.urlsafe_b64decode(encoded + "=="))  # either alphabet, padded or not
    except (binascii.Error, ValueError):
        raise BadInput("the image is not valid base64") from None


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise BadInput("a text must be a string")
    return value


def _tokens(value: Any) -> list[str]:
    words: list[Any] = value.as_list() if isinstance(value, JsonArray) else [None]
    if not all(isinstance(word, str) for word in words):
        raise BadInput("tokens must be a list of sentences, each a list of strings")
    return words


def _plain(value: Any) -> Any:
    """For the task to judge. A view must not outlive its parser."""
    if isinstance(value, JsonArray | JsonObject):
        return value.as_list() if isinstance(value, JsonArray) else value.as_dict()
    return value


def text_file(content: bytes, charset: str = "utf-8-sig") -> str:
    try:
        text = content.decode(charset)
        text.encode()  # some charsets can spell half a surrogate pair, which no reply could hold
    except (LookupError, ValueError):
        raise BadInput(
            f"the text is not {charset[:30].removesuffix('-sig')}; save it as UTF-8, or name its charset"
        ) from None
    return text


IMAGES = InputKind(schemas.Images, {"images": _image}, lambda content, _: ImageFile(content), ("image/png",))
TEXTS = InputKind(schemas.Texts, {"texts": _text, "tokens": _tokens}, text_file, ("text/plain",))
ROWS = InputKind(schemas.Rows, {"rows": _numbers})
DIGITS = InputKind(schemas.Digits, {"digits": _plain})
QUERIES = InputKind(schemas.Queries, {"queries": _plain})
WORDS = InputKind(schemas.Words, {"words": _plain})
FRENCH = replace(TEXTS, schema=schemas.FrenchTexts, fields={"texts": _text})
