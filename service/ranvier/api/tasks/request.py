"""Reads a task's inputs and options from JSON, from one file, or from a multipart form."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl

import msgspec
import numpy as np
from python_multipart import create_form_parser
from python_multipart.multipart import File, parse_options_header

from ranvier.api.http.call import HttpCall
from ranvier.encoding.json_documents import check_value_count, decode, too_many_values
from ranvier.engine.offload import LONG_SECONDS
from ranvier.errors import BadInput, RanvierError, TooLarge, attempt
from ranvier.inputs.decoding import as_text
from ranvier.inputs.images import encode_png
from ranvier.settings import Settings
from ranvier.tasks import OPTION_NAMES, read_options
from ranvier.tasks.base import Result, Task, as_list
from ranvier.tasks.schemas import Options

MOST_FORM_FIELDS, LONGEST_FORM_FIELD = 20, 1000
DECODING_SECONDS, TABLE_SECONDS = 2e-8, 3e-6  # for each byte of a body

_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1000}[{\[]")
# Prose may start with a bracket too, as in "[1] See above" or "{laughs} Good one".
_MEANT_AS_JSON = re.compile(
    r"""\s*+(?:
        ["']?\{(?![\w\s]*+\}(?!\s*+["']?$))     # an object, perhaps in the quotes that a shell left on it
      | \[[\s\[]*+(?:["'{]|[-\d\s.,\[\]]*+$)    # a list of strings, objects or numbers
      | ["']?(?:texts?|tokens)["']?\s*+:\s*+\[  # an object that has lost its brace
      | \[object\ Object\]$                     # what `fetch` makes of an object without JSON.stringify
    )""",
    re.VERBOSE,
)


class WholeReply(NamedTuple):
    """A form of reply that has no place for one input's error, so any error fails the request."""

    headers: bytes
    write: Callable[[str, list[Result]], bytes]  # from the model's name and the results
    input_name: str  # in errors


PICTURE = WholeReply(
    b"content-type: image/png\r\n",
    lambda _, results: encode_png((np.hstack([each["pixels"] for each in results]) * 255).round().astype(np.uint8)),
    "image",
)


class TaskRequest(NamedTuple):
    inputs: list[Any]  # one that cannot be decoded is listed as its error, so that the others are still answered
    options: Options
    reading_seconds: float
    whole_reply: WholeReply | None = None
    expected: list[list[str]] | None = (
        None  # the comparison keys of its results, once it is repeated on another version
    )


class RequestReader:
    def __init__(self, task: type[Task[Any]], settings: Settings) -> None:
        self._task, self._settings = task, settings
        self._fields = {field.name: field for field in task.fields}
        self._no_options = task.options()
        names: Any = Literal[(*self._fields, *OPTION_NAMES)]
        self._decoder = msgspec.json.Decoder(dict[names, list[msgspec.Raw] | str | int | float | bool | None])
        lists = " or ".join(map(repr, self._fields))
        self._expected = f"expected a JSON object with one list, {lists}, and any options"
        if task.media_type == "text/plain":
            self._expected += "; a text that looks like JSON goes in that list"

    def seconds_for(self, call: HttpCall) -> float:
        """Roughly, to read it."""
        is_table = self._task.media_type == "text/csv" and not _JSON_START.match(call.body)
        return (TABLE_SECONDS if is_table else DECODING_SECONDS) * len(call.body)

    def read(self, call: HttpCall, by_url: dict[bytes, Options]) -> TaskRequest:
        """`by_url` is shared by a group, so that calls with one query pay for it once."""
        task, url = self._task, call.url
        in_body: dict[str, Any] = {}
        inputs = self._read_body(call.headers.get(b"content-type", b""), call.body, in_body)
        options: Options | None
        if in_body:
            options = read_options(task, _query(url) | in_body)
        elif (options := by_url.get(url)) is None:
            options = by_url[url] = read_options(task, query) if (query := _query(url)) else self._no_options
        wants_picture = task.can_draw and call.headers.get(b"accept", b"").startswith(b"image/png")
        return TaskRequest(inputs, options, _reading_seconds(task, inputs), PICTURE if wants_picture else None)

    def _read_body(self, content_type: bytes, body: bytes, options: dict[str, Any]) -> list[Any]:
        """curl calls any body a form, and a browser's `fetch` calls it plain text, so the body has the last word."""
        task, media_type = self._task, content_type.partition(b";")[0].strip().lower()
        if not body:
            raise BadInput(f"the {'file or ' * bool(task.media_type)}body is empty; {self._expected}")
        if task.media_type is None:
            return self._read_json(body, options)
        most = self._settings.max_inputs
        if media_type == b"multipart/form-data":
            inputs: list[Any] = []
            for file in _read_form(content_type, body, options, most):
                found = attempt(task.from_file, file, None, self._settings)
                inputs += [found] if isinstance(found, RanvierError) else found
                _check_count(len(inputs), most)
            return inputs
        if task.media_type != "text/plain":
            is_json = _JSON_START.match(body) and media_type != b"text/csv"
            if is_json or (media_type == b"application/json" and body.isascii()):
                return self._read_json(body, options)
        elif media_type == b"application/json":
            return self._read_json(body, options)
        elif _MEANT_AS_JSON.match(text := as_text(body, _charset(content_type))):
            return self._read_json(text.encode(), options)
        return list(task.from_file(body, _charset(content_type), self._settings))

    def _read_json(self, body: bytes, options: dict[str, Any]) -> list[Any]:
        most_values = self._settings.max_json_numbers
        if len(body) > most_values:
            check_value_count(body, most_values)
        try:
            document = decode(self._decoder, body)
        except BadInput as error:
            raise BadInput(f"{error}; {self._expected}") from None
        names = [name for name in document if name in self._fields]
        if len(names) != 1 or not isinstance(listed := document.pop(names[0]), list):
            raise BadInput(self._expected)
        options |= document
        _check_count(len(listed), self._settings.max_inputs)
        read = self._fields[names[0]].from_json
        inputs = [attempt(read, text) for text in listed]
        if len(body) > most_values and sum(x.size for x in inputs if isinstance(x, np.ndarray)) > most_values:
            raise too_many_values(most_values)
        return inputs


def request_from_python(
    task: type[Task[Any]], given: Iterable[Any], options: Mapping[str, Any], settings: Settings
) -> TaskRequest:
    inputs = [attempt(task.from_argument, each) for each in as_list(given)]
    _check_count(len(inputs), settings.max_inputs)
    return TaskRequest(inputs, read_options(task, options), _reading_seconds(task, inputs))


def _reading_seconds(task: type[Task[Any]], inputs: list[Any]) -> float:
    if not inputs:
        raise BadInput(f"the request has no inputs; expected at least one in '{task.fields[0].name}'")
    seconds = 0.0
    for given in inputs:
        if (seconds := seconds + task.cost(given)) > LONG_SECONDS:
            break  # even reading a picture's header takes time
    return seconds


def _query(url: bytes) -> dict[str, Any]:
    query = url.partition(b"?")[2]
    return dict(parse_qsl(query.decode("latin-1"))) if query else {}


def _charset(content_type: bytes) -> str | None:
    try:
        parameters = parse_options_header(content_type)[1] if b";" in content_type else {}
    except ValueError:
        raise BadInput("the Content-Type header is malformed") from None
    return parameters.get(b"charset", b"").decode("latin-1") or None


def _read_form(content_type: bytes, body: bytes, options: dict[str, Any], most: int) -> list[bytes]:
    files: list[bytes] = []

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        files.append(file.file_object.read())
        file.close()
        _check_count(len(files), most)

    def on_field(field: Any) -> None:
        options[field.field_name.decode(errors="replace")] = (field.value or b"").decode(errors="replace")

    limits = {"MAX_MEMORY_FILE_SIZE": len(body), "MAX_FIELDS": MOST_FORM_FIELDS, "MAX_FIELD_SIZE": LONGEST_FORM_FIELD}
    try:
        parser = create_form_parser({"Content-Type": content_type}, on_field, on_file, limits)
        parser.write(body)
        parser.finalize()
        if not body[-200:].rstrip().endswith(b"--"):
            raise BadInput("the multipart body is cut short")
        return files.copy()
    except ValueError as error:
        raise BadInput(f"the multipart body is malformed: {error}") from None
    finally:
        files.clear()  # the parser is a cycle, and would keep them until the next collection


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise TooLarge(f"the request has over {most:,} inputs")
