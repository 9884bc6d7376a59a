"""The REST codec: JSON, JSON followed by binary tensors, or raw bytes."""

import math
import secrets
from typing import Any

import msgspec

from ranvier.api.http.call import HttpCall
from ranvier.api.http.route import Parameters, Route, per_model
from ranvier.api.inference import schemas
from ranvier.api.inference.checks import ARRAY, RAW, SHORT_JSON, Encoding, Input, Output, in_input
from ranvier.api.inference.rest_reply import write_replies
from ranvier.api.inference.stacks import Entry, Form, Forms, TensorCodec, flat_from_json
from ranvier.encoding.json_documents import ANY_DOCUMENT, check_value_count, decode, too_many_values
from ranvier.encoding.raw_tensors import as_texts, strings_from_raw, wrong_size
from ranvier.engine.core import Engine
from ranvier.engine.served import Served
from ranvier.errors import BadInput
from ranvier.runtime.signature import ANY_SIZE, DTYPES, MOST_DIMENSIONS, Signature

NUMBER_SECONDS, STRING_SECONDS = 2e-9, 1e-7  # to read one byte of a body
SHORT_LIST = 32  # elements; up to here, a call into the parser costs more than the numbers do
LONG_JSON = 512  # bytes
LONGEST_COPIED = 8192  # bytes; a view of a shorter body costs more than a copy

_HEADER_LENGTH = b"inference-header-content-length"
_REQUEST = msgspec.json.Decoder(schemas.InferRequest)
_MARKER = msgspec.Raw(b'"%b"' % secrets.token_hex(8).encode())
_NO_SHARED_MEMORY = "shared_memory_region is not supported; send the tensors in the body"
_encode = msgspec.json.Encoder().encode


def inference_routes(engine: Engine) -> list[Route]:
    codec = RestCodec(engine.settings.max_json_numbers)

    def infer(path: Parameters, calls: list[HttpCall]) -> None:
        engine.serve(codec, path["name"], path.get("version"), calls)

    def admit(path: Parameters, calls: list[HttpCall]) -> None:
        engine.admit(engine.catalogue.version(path["name"], path.get("version")), calls)

    documented = {"request": schemas.InferRequest, "reply": schemas.InferReply}
    return per_model("POST", "/infer", infer, "Run a model", admit=admit, **documented)


class RestCodec(TensorCodec):
    def __init__(self, most_values: int) -> None:
        self._most_values, self.write = most_values, write_replies

    def reading_seconds(self, served: Served, call: HttpCall) -> float:
        return len(call.body) * (STRING_SECONDS if served.has_strings else NUMBER_SECONDS)

    def read_entry(self, signature: Signature, call: HttpCall, forms: Forms) -> Entry:
        body = call.body
        stated = call.headers.get(_HEADER_LENGTH)
        start = len(body) if stated is None else _header_size(stated, body)
        if stated and not start:
            return _read_raw_form(signature, call, forms)
        text, source = body[:start], body if len(body) < LONGEST_COPIED else memoryview(body)
        request = decode(_REQUEST, text) if start < LONG_JSON else self._decode_long(text)
        request_id, request.id = request.id, None
        data: list[Any] = []
        for tensor in request.inputs:
            data.append(tensor.data or b"null")
            tensor.data = schemas.NO_DATA
        form = forms.get(key := _encode(request)) or forms.add(key, self._form(signature, request))

        for index, given, size in form.details:
            try:
                if size is None:
                    data[index] = flat_from_json(data[index], given)
                    continue
                raw = data[index] = source[start : (start := start + size)]
                if given.encoding == ARRAY:
                    data[index] = strings_from_raw(raw, math.prod(given.shape))
                elif len(raw) != size:
                    raise wrong_size(len(raw), given.datatype, given.shape)
            except BadInput as error:
                decode(ANY_DOCUMENT, text)  # broken syntax is the better explanation
                raise in_input(given.name, error) from None
        if start != len(body):
            found, declared = len(body) - len(text), start - len(text)
            raise BadInput(f"the body has {found:,} bytes of binary data; its inputs declare {declared:,}")
        return call, form, request_id, data

    def _decode_long(self, text: bytes) -> schemas.InferRequest:
        """Skipping a long list costs half as much as reading it, so a marker stands in for the first input's."""
        if len(text) > self._most_values:
            check_value_count(text, self._most_values)
        start = text.find(b"[", text.find(b'"data"'))
        end = text.find(b"]", start) + 1
        if start > 0 and end - start > LONG_JSON and text.find(b"[", start + 1, end) < 0:
            try:
                request = _REQUEST.decode(b"".join((text[:start], _MARKER, text[end:])))
                if request.inputs and request.inputs[0].data == _MARKER:
                    request.inputs[0].data = text[start:end]  # type: ignore[assignment]
                    return request
            except msgspec.DecodeError, UnicodeError, RecursionError:
                pass  # the cut was inside a string, or the request has a fault, which `decode` places
        return decode(_REQUEST, text)

    def _form(self, signature: Signature, request: schemas.InferRequest) -> Form:
        """Its details list the inputs that each request reads at once: place, input, and size if binary."""
        inputs, details, json_values = [], [], 0
        encoding: Encoding
        for index, tensor in enumerate(request.inputs):
            size = tensor.parameters.binary_data_size if tensor.parameters else None
            if tensor.parameters and tensor.parameters.shared_memory_region:
                raise BadInput(_NO_SHARED_MEMORY)
            if size is None:
                json_values += (count := math.prod(tensor.shape[:MOST_DIMENSIONS]))  # more are refused below
                encoding = SHORT_JSON if count <= SHORT_LIST else ARRAY
            else:
                encoding = ARRAY if tensor.datatype == "BYTES" else RAW
            inputs.append(given := Input(tensor.name, tensor.datatype, tensor.shape, encoding))
            if encoding != SHORT_JSON:
                details.append((index, given, size))
        overall = request.parameters or schemas.RequestParameters()
        form = Form(signature, inputs, _outputs(signature, request, overall), overall.timeout / 1e6, details)
        if json_values > self._most_values:
            raise too_many_values(self._most_values)
        for _, given, size in details:
            if given.encoding == RAW and size != math.prod(given.shape) * DTYPES[given.datatype].itemsize:
                raise in_input(given.name, wrong_size(size or 0, given.datatype, given.shape))
        return form


def _outputs(signature: Signature, request: schemas.InferRequest, overall: schemas.RequestParameters) -> list[Output]:
    if not request.outputs:
        return [Output(name, overall.binary_data_output) for name in signature.outputs]
    outputs = []
    for wanted in request.outputs:
        own = wanted.parameters or schemas.OutputParameters()
        if own.shared_memory_region:
            raise BadInput(_NO_SHARED_MEMORY)
        is_binary = overall.binary_data_output if own.binary_data is None else own.binary_data
        outputs.append(Output(wanted.name, is_binary, own.classification))
    return outputs


def _header_size(stated: bytes, body: bytes) -> int:
    try:
        if 0 <= (size := int(stated)) <= len(body):
            return size
    except ValueError:
        pass
    raise BadInput(f"Inference-Header-Content-Length must be a number no greater than the body's {len(body):,} bytes")


def _read_raw_form(signature: Signature, call: HttpCall, forms: Forms) -> Entry:
    """The body is the model's one input, whose shape follows from its size."""
    body = call.body
    form = forms.get(len(body)) or forms.add(len(body), _raw_form(signature, len(body)))
    return call, form, None, [body if form.inputs[0].encoding == RAW else as_texts([body])]


def _raw_form(signature: Signature, size: int) -> Form:
    if len(signature.inputs) != 1:
        raise BadInput(f"a raw binary request needs a model with one input; this has {len(signature.inputs)}")
    (spec,) = signature.inputs.values()
    open_axes = [axis for axis, stated in enumerate(spec.stated_shape) if stated == ANY_SIZE]
    if len([axis for axis in open_axes if axis]) > 1:
        raise BadInput(f"a raw binary request's size does not settle the shape {spec.stated_shape} of '{spec.name}'")
    shape, is_text, item_size = (
        list(map(abs, spec.stated_shape)),
        spec.datatype == "BYTES",
        DTYPES[spec.datatype].itemsize,
    )
    if open_axes and not is_text:
        shape[open_axes[-1]] = max(1, size // (item_size * math.prod(shape) or 1))
    if is_text and math.prod(shape) != 1:
        raise in_input(spec.name, BadInput("a raw binary request can hold only one string"))
    if not is_text and size != item_size * math.prod(shape):
        raise in_input(spec.name, wrong_size(size, spec.datatype, tuple(shape)))
    given = Input(spec.name, spec.datatype, tuple(shape), ARRAY if is_text else RAW)
    return Form(signature, [given], [Output(name) for name in signature.outputs])
