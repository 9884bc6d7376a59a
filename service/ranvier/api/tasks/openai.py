"""OpenAI's route for embeddings, with its shapes of request, reply and error."""

import base64
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ranvier.api.http.call import JSON, HttpCall
from ranvier.api.http.route import Route
from ranvier.api.tasks.request import RequestReader, TaskRequest, WholeReply, request_from_python
from ranvier.api.tasks.routes import TaskHandler
from ranvier.encoding.json_documents import check_value_count, decode, encode_in_slices
from ranvier.engine.core import Engine
from ranvier.errors import BadInput
from ranvier.tasks.base import Result
from ranvier.tasks.encoders.embed import EmbedText
from ranvier.tasks.schemas import Options, Truncate

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error"}


class EmbeddingRequest(Struct):
    input: Annotated[str | list[Any], Meta(description="A text, or a list of them.")]
    model: Annotated[str | None, Meta(description="Its name here, or its id on the hub.")] = None
    encoding_format: Annotated[Literal["float", "base64"] | None, Meta(description="float if left out.")] = None
    dimensions: Annotated[int | None, Meta(description="Keep only the first so many.")] = None
    truncate: Truncate = False


class EmbeddingItem(Struct):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class Usage(Struct):
    prompt_tokens: int
    total_tokens: int


class EmbeddingList(Struct):
    object: Literal["list"]
    data: list[EmbeddingItem]
    model: str
    usage: Usage


class OpenAIFault(Struct):
    message: str
    type: str
    param: None = None
    code: None = None


class OpenAIError(Struct):
    error: OpenAIFault


def openai_route(engine: Engine) -> Route:
    return Route(
        "POST",
        "/v1/embeddings",
        TaskHandler(engine, EmbedText, _Reader(EmbedText, engine.settings)),
        "Give each text a vector, as OpenAI's clients ask.",
        request=EmbeddingRequest,
        reply=EmbeddingList,
        task=EmbedText,
        error=OpenAIError,
        write_error=_error,
    )


class _Reader(RequestReader):
    _body = msgspec.json.Decoder(EmbeddingRequest)

    def read(self, call: HttpCall, by_url: dict[bytes, Options]) -> TaskRequest:
        check_value_count(call.body, self._settings.max_json_numbers)
        body = decode(self._body, call.body)
        texts = [body.input] if isinstance(body.input, str) else body.input
        if not (texts and all(isinstance(text, str) for text in texts)):
            raise BadInput("'input' must be a text or a list of texts, and not another model's token ids")
        name = body.model and body.model.rpartition("/")[2]
        options = {"model": name, "dimensions": body.dimensions, "truncate": body.truncate}
        reply = WholeReply(JSON, partial(_reply, is_base64=body.encoding_format == "base64"), "input")
        return request_from_python(EmbedText, texts, options, self._settings)._replace(whole_reply=reply)


def _reply(model: str, results: list[Result], *, is_base64: bool) -> bytes:
    vectors = (base64.b64encode(each["vector"]).decode() if is_base64 else each["vector"] for each in results)
    data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    tokens = sum([each["tokens"] for each in results])
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return encode_in_slices({"object": "list", "data": data, "model": model, "usage": usage})


def _error(message: str, status: int | str) -> bytes:
    kind = "server_error" if int(status) >= 500 else _ERROR_TYPES.get(int(status), "invalid_request_error")
    return msgspec.json.encode(OpenAIError(OpenAIFault(message, kind)))
