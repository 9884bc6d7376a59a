"""The JSON that the routes take and give.

The inference envelope is validated with these models. Bulk data never is: `json_codec` reads it, and the
task models below only describe it, for the OpenAPI document.
"""

from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, StrictInt

from ranvier.tasks.base import Options
from ranvier.tasks.word_vectors import Query


class Error(BaseModel):
    error: str


class InputParameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None
    shared_memory_region: str | None = Field(default=None, description="Not supported.")


class OutputParameters(BaseModel):
    binary_data: bool | None = None
    classification: NonNegativeInt = 0
    shared_memory_region: str | None = Field(default=None, description="Not supported.")


class RequestParameters(BaseModel):
    binary_data_output: bool = False
    timeout: int = Field(default=0, ge=0, le=(1 << 64) - 1, description="In microseconds.")


class InputTensor(BaseModel):
    name: str
    datatype: str
    shape: list[StrictInt]
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(default=None, description="Flat, or nested as the shape says.")


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class InferRequest(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"inputs": [{"name": "pixels", "datatype": "FP32", "shape": [1, 784], "data": [0] * 784}]}]
        }
    )
    id: str | None = None
    parameters: RequestParameters | None = None
    inputs: list[InputTensor]
    outputs: list[RequestedOutput] | None = None


class OutputTensor(BaseModel):
    name: str
    datatype: str
    shape: list[int]
    data: list[Any]


class InferReply(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[OutputTensor]


class IndexRequest(BaseModel):
    ready: bool = False


class LoadRequest(BaseModel):
    parameters: dict[str, Any] = {}


Image: TypeAlias = Annotated[
    str | list[float] | list[list[float]],
    Field(description="A base64 file, a data: URL, 784 numbers or a 2-D array, in 0..1 or 0..255."),
]
_SEVEN: Any = [
    [int(pixel == "#") for pixel in row]
    for row in ("......", ".####.", "....#.", "...#..", "..#...", "..#...", "......")
]


class Images(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"images": [_SEVEN]}]})
    images: list[Image]


class Texts(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"texts": ["I saw a saw"]}]})
    texts: list[str] = []
    tokens: list[list[str]] = Field(default=[], description="In place of `texts`: sentences already split into words.")


class Rows(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [[5.1, 3.5, 1.4, 0.2]]}]})
    rows: list[list[float]]


class FrenchTexts(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"texts": ["Le chat dort sur la chaise."]}]})
    texts: list[str]


class Digits(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"digits": [3], "seed": 1}]})
    digits: list[Annotated[int, Field(ge=0, le=9)]]


class Queries(Options):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"queries": [{"positive": ["king", "woman"], "negative": ["man"]}]}]}
    )
    queries: list[Query | str]


class Words(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"words": ["king"]}]})
    words: list[str]


class Digit(BaseModel):
    digit: int | None = Field(description="null when the image holds no digit.")
    confidence: float
    label: str | None = Field(default=None, description="On models with labels other than digits.")
    preview: list[list[float]] | None = None


class ClassifiedDigit(Digit):
    probabilities: list[float]
    attention: list[list[float]] | None = Field(default=None, description="From patch to patch, row by row.")


class BoxedDigit(Digit):
    box: list[int] = Field(description="x, y, width, height")


class DigitLine(BaseModel):
    text: str = Field(description="With ? for a mark that is no digit.")
    digits: list[BoxedDigit]


class Drawing(BaseModel):
    pixels: list[list[float]]


class Reconstruction(Drawing):
    error: float = Field(description="The mean squared error.")
    anomalous: bool
    code: list[float]
    preview: list[list[float]] | None = None


class Span(BaseModel):
    text: str
    start: int = Field(description="In Unicode code points.")
    end: int


class Token(Span):
    tag: str
    confidence: float


class Entity(Span):
    label: str


class Attention(BaseModel):
    first_token: int
    weights: list[list[float]]


class TaggedText(BaseModel):
    tokens: list[Token]
    entities: list[Entity] | None = None
    attention: list[Attention] | None = Field(default=None, description="One square table for each sentence.")


class Label(BaseModel):
    label: str
    confidence: float


class LabelledText(Label):
    words: list[str] | None = Field(default=None, description="With `attention`: the words that it is between.")
    attention: list[Attention] | None = None


class Alignment(BaseModel):
    source: list[str]
    target: list[str]
    weights: list[list[float]] = Field(description="A row for each target subword, and a column for each source one.")


class Translation(BaseModel):
    text: str
    attention: list[Alignment] | None = Field(default=None, description="One table for each sentence.")


class Neighbour(BaseModel):
    word: str
    score: float = Field(description="The cosine of the angle between its vector and the query's.")


class Neighbours(BaseModel):
    words: list[Neighbour]


class Vector(BaseModel):
    vector: list[float] | None = Field(description="Of length 1; null for an unknown word.")
