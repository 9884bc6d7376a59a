"""The route table."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel

from ranvier.api import model_routes as models
from ranvier.api import schemas
from ranvier.api import service_routes as service
from ranvier.api.exchange import Exchange
from ranvier.api.head import Route, Together
from ranvier.api.infer_route import check_room, infer, infer_together
from ranvier.api.openapi import results_of
from ranvier.api.task_request import DIGITS, FRENCH, IMAGES, QUERIES, ROWS, TEXTS, WORDS, InputKind
from ranvier.api.task_route import TaskRoute
from ranvier.runtime.routing import Routing

_QUICK_TASKS = (
    "classify-digits",
    "reconstruct-digits",
    "classify-text",
    "classify-rows",
    "similar-words",
    "embed-words",
)
_REPOSITORY = "/v2/repository/models/{name}"


def _task(path: str, task: str, kind: InputKind, result: type[BaseModel], summary: str) -> Route:
    handler = TaskRoute(task, kind, can_draw=issubclass(result, schemas.Drawing))
    together = Together(handler.together, 1 << 16) if task in _QUICK_TASKS else None
    return Route(
        "POST", path, handler, summary, "key", kind.schema, results_of(result), kind.media_types, together=together
    )


def _per_model(method: str, ending: str, handler: Callable[[Exchange], None], summary: str, **more: Any) -> list[Route]:
    return [
        Route(method, f"/v2/models/{{name}}{ending}", handler, f"{summary}.", **more),
        Route(method, f"/v2/models/{{name}}/versions/{{version}}{ending}", handler, f"{summary}, by version.", **more),
    ]


UNKNOWN = Route("", "unknown", service.live)  # its heads all carry a refusal
PREFLIGHT = Route("OPTIONS", "preflight", service.preflight)

# Where two patterns match a path, the earlier one has it.
ROUTES = [
    _task("/v1/digits/classify", "classify-digits", IMAGES, schemas.ClassifiedDigit, "Name a digit."),
    _task("/v1/digits/read", "read-digits", IMAGES, schemas.DigitLine, "Read a line of separate digits."),
    _task("/v1/digits/reconstruct", "reconstruct-digits", IMAGES, schemas.Reconstruction, "Rebuild a digit."),
    _task("/v1/digits/generate", "generate-digits", DIGITS, schemas.Drawing, "Draw digits."),
    _task("/v1/text/tag", "tag", TEXTS, schemas.TaggedText, "Tag parts of speech or entities."),
    _task("/v1/text/classify", "classify-text", TEXTS, schemas.LabelledText, "Label a text, such as by sentiment."),
    _task("/v1/text/translate", "translate", FRENCH, schemas.Translation, "Translate French into English."),
    _task("/v1/words/similar", "similar-words", QUERIES, schemas.Neighbours, "Find the nearest words."),
    _task("/v1/words/embed", "embed-words", WORDS, schemas.Vector, "Look up words' vectors."),
    _task("/v1/rows/classify", "classify-rows", ROWS, schemas.Label, "Label a row of numbers."),
    Route("GET", "/v1/models", models.overview, "List the loaded models, with their tasks and scores."),
    #
    Route("GET", "/v2", models.server, "Describe the server."),
    Route("GET", "/v2/health/live", service.live, "Whether the server is running.", "open"),
    Route("GET", "/v2/health/ready", service.ready, "Whether it takes requests.", "open"),
    Route("GET", "/v2/models/stats", models.statistics, "Count the work of every model."),
    *_per_model(
        "POST",
        "/infer",
        infer,
        "Run a model",
        request=schemas.InferRequest,
        reply=schemas.InferReply,
        check_room=check_room,
        together=Together(infer_together, 1 << 18),
    ),
    *_per_model("GET", "", models.metadata, "Describe a model's inputs and outputs"),
    *_per_model("GET", "/ready", models.model_ready, "Whether a model takes requests"),
    *_per_model("GET", "/config", models.config, "A model's configuration in Triton's terms"),
    *_per_model("GET", "/stats", models.statistics, "Count a model's work"),
    Route("POST", "/v2/repository/index", models.index, "List every version on disk.", request=schemas.IndexRequest),
    Route("POST", f"{_REPOSITORY}/load", models.load, "Load a model.", "admin"),
    Route("POST", f"{_REPOSITORY}/unload", models.unload, "Unload a model.", "admin"),
    Route("GET", f"{_REPOSITORY}/routing", models.routing, "Show how traffic is split.", "admin", reply=Routing),
    Route(
        "PUT", f"{_REPOSITORY}/routing", models.reroute, "Split traffic between versions.", "admin", Routing, Routing
    ),
    Route("POST", f"{_REPOSITORY}/rollback", models.roll_back, "Return to the version before.", "admin", reply=Routing),
    #
    Route("GET", "/livez", service.live, "Whether the server is running.", "open"),
    Route("GET", "/readyz", service.ready, "Whether it takes requests.", "open"),
    Route("GET", "/metrics", service.metrics, "Prometheus metrics, summed over the workers."),
    Route("GET", "/openapi.json", service.openapi, "This document."),
    Route("GET", "/", partial(service.page, "index.html"), access="open"),
    Route("GET", "/docs", partial(service.page, "docs.html"), access="open"),
    Route("GET", "/static/{file}", partial(service.page, ""), access="open"),
    # BentoML answers these, once our keys and limits have let them through.
    *(Route("POST", path, None) for path in ("/classify", "/reconstruct", "/tag")),
    Route("GET", "/schema.json", None),
]
