"""One file for each task, and one line here."""

import logging
from collections.abc import Mapping
from typing import Any

import msgspec

from ranvier.encoding.json_documents import mismatch
from ranvier.errors import BadInput, RanvierError, SetupError, attempt
from ranvier.manifest import Manifest
from ranvier.runtime.model import Model
from ranvier.settings import Settings
from ranvier.tasks import (
    classify_digits,
    classify_text,
    generate_digits,
    read_digits,
    reconstruct_digits,
    tag,
    translate,
    word_vectors,
)
from ranvier.tasks.base import Task
from ranvier.tasks.encoders.answer import Answer
from ranvier.tasks.encoders.classify import ClassifyWithEncoder
from ranvier.tasks.encoders.classify_images import ClassifyImages
from ranvier.tasks.encoders.embed import EmbedText
from ranvier.tasks.encoders.rerank import Rerank
from ranvier.tasks.encoders.tag import TagWithEncoder
from ranvier.tasks.rows.classify import ClassifyRows
from ranvier.tasks.rows.regress import RegressRows
from ranvier.tasks.schemas import Options

log = logging.getLogger(__name__)

TASKS: tuple[type[Task[Any]], ...] = (
    classify_digits.ClassifyDigits,
    read_digits.ReadDigits,
    reconstruct_digits.ReconstructDigits,
    generate_digits.GenerateDigits,
    tag.Tag,
    classify_text.ClassifyText,
    translate.Translate,
    word_vectors.SimilarWords,
    word_vectors.EmbedWords,
    ClassifyRows,
    RegressRows,
    EmbedText,
    Rerank,
    Answer,
    ClassifyImages,
)
_ON_ANOTHERS_ROUTE: tuple[type[Task[Any]], ...] = (ClassifyWithEncoder, TagWithEncoder)
OPTION_NAMES = frozenset(name for task in TASKS for name in task.options.__struct_fields__)


def tasks_of(model: Model, settings: Settings) -> dict[str, Task[Any]]:
    """What a model can do, by the task in its manifest, or else by its folder or its graph."""
    if model.card and (found := _encoder_tasks(model, settings)):
        return found
    if model.manifest is None or model.manifest.task is None:
        guesses = (attempt(_warmed, kind, model, settings) for kind in TASKS if kind.suits(model))
        return {task.name: task for task in guesses if not isinstance(task, RanvierError)}
    tasks = [_warmed(kind, model, settings) for kind in TASKS if kind.manifest_task == model.manifest.task]
    if not tasks:
        known = ", ".join(dict.fromkeys(kind.manifest_task for kind in TASKS))
        raise SetupError(f"manifest.json names the task '{model.manifest.task}'; expected one of {known}")
    return {task.name: task for task in tasks}


def _encoder_tasks(model: Model, settings: Settings) -> dict[str, Task[Any]]:
    """Where no manifest promises a task, a folder that cannot be used still leaves the model its tensors."""
    try:
        kinds = [kind for kind in (*_ON_ANOTHERS_ROUTE, *TASKS) if kind.is_encoder and kind.suits(model)]
        return {kind.name: _warmed(kind, model, settings) for kind in kinds}
    except (SetupError, LookupError, TypeError, ValueError, AttributeError) as error:
        reason = str(error) if isinstance(error, SetupError) else f"its settings are malformed: {error!r}"
    if model.manifest and model.manifest.task:
        raise SetupError(reason)
    log.warning("%s takes tensors only: %s", model.name, reason)
    return {}


def _warmed(kind: type[Task[Any]], model: Model, settings: Settings) -> Task[Any]:
    (task := kind(model, model.manifest or Manifest(format=1), settings)).warm()
    return task


def read_options(task: type[Task[Any]], given: Mapping[str, Any]) -> Options:
    """Values may be text, as in a query. Other tasks' options are ignored, but an unknown name is refused."""
    own = task.options.__struct_fields__
    relevant = {name: value for name, value in given.items() if name in own or name not in OPTION_NAMES}
    try:
        return msgspec.convert(relevant, task.options, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"bad option: {mismatch(error)}; the options are {', '.join(own)}") from None
