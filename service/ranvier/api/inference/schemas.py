"""The JSON of `POST /v2/models/{name}/infer`."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

NO_DATA: Any = None  # msgspec allows Raw in no union

type Count = Annotated[int, Meta(ge=0)]
type Data = Annotated[
    Raw, Meta(description="Flat, or nested as the shape says.", extra_json_schema={"type": "array", "items": {}})
]


class Schema(Struct, omit_defaults=True, gc=False):
    """None of these can be part of a cycle, so the garbage collector need not know of them."""


class InputParameters(Schema):
    binary_data_size: Annotated[Count | None, Meta(description="Its bytes after the JSON, in place of data.")] = None
    shared_memory_region: str | None = None  # read only to be refused


class OutputParameters(Schema):
    binary_data: Annotated[bool | None, Meta(description="Send it as bytes after the JSON.")] = None
    classification: Annotated[Count, Meta(description="Give only so many of the best classes.")] = 0
    shared_memory_region: str | None = None


class RequestParameters(Schema):
    binary_data_output: Annotated[bool, Meta(description="Send every output as bytes after the JSON.")] = False
    timeout: Annotated[float, Meta(ge=0, description="In microseconds; 0 for the server's own.")] = 0


class InputTensor(Schema):
    name: str
    datatype: str
    shape: tuple[int, ...]
    parameters: InputParameters | None = None
    data: Data = NO_DATA


class RequestedOutput(Schema):
    name: str
    parameters: OutputParameters | None = None


class InferRequest(Schema):
    inputs: list[InputTensor]
    outputs: Annotated[list[RequestedOutput] | None, Meta(description="All of them if left out.")] = None
    parameters: RequestParameters | None = None
    id: Annotated[str | None, Meta(description="Repeated in the reply.")] = None


class OutputTensor(Schema):
    name: str
    datatype: str
    shape: tuple[int, ...]
    data: Data


class InferReply(Schema):
    model_name: str
    model_version: str
    outputs: tuple[OutputTensor, ...]
    id: str | None = None
