"""The JSON of `POST /v2/models/{name}/infer`."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

NO_DATA: Any = None  # msgspec allows Raw in no union

type Count = Annotated[int, Meta(ge=0)]
type SharedMemory = Annotated[str | None, Meta(description="Not supported.")]
type Data = Annotated[
    Raw, Meta(description="Flat, or nested as the shape says.", extra_json_schema={"type": "array", "items": {}})
]


class Schema(Struct, omit_defaults=True, gc=False):
    """None of these can be part of a cycle, so the garbage collector need not know of them."""


class InputParameters(Schema):
    binary_data_size: Count | None = None
    shared_memory_region: SharedMemory = None


class OutputParameters(Schema):
    binary_data: bool | None = None
    classification: Count = 0
    shared_memory_region: SharedMemory = None


class RequestParameters(Schema):
    binary_data_output: bool = False
    timeout: Annotated[float, Meta(ge=0, description="In microseconds.")] = 0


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
    outputs: list[RequestedOutput] | None = None
    parameters: RequestParameters | None = None
    id: str | None = None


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
