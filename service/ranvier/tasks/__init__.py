"""One file per task: inputs to tensors, and tensors to results."""

from typing import Any

from ranvier.errors import SetupError
from ranvier.runtime.model import Model
from ranvier.settings import Settings
from ranvier.tasks.base import Task
from ranvier.tasks.classify_digits import ClassifyDigits
from ranvier.tasks.classify_rows import ClassifyRows
from ranvier.tasks.classify_text import ClassifyText
from ranvier.tasks.generate_digits import GenerateDigits
from ranvier.tasks.read_digits import ReadDigits
from ranvier.tasks.reconstruct_digits import ReconstructDigits
from ranvier.tasks.tag import Tag
from ranvier.tasks.translate import Translate
from ranvier.tasks.word_vectors import EmbedWords, SimilarWords

# What a model can do, by the task in its manifest.
TASKS: dict[str, tuple[type[Task[Any]], ...]] = {
    "classify-digits": (ClassifyDigits, ReadDigits),
    "reconstruct-digits": (ReconstructDigits,),
    "generate-digits": (GenerateDigits,),
    "translate": (Translate,),
    "word-vectors": (SimilarWords, EmbedWords),
    "tag": (Tag,),
    "classify-text": (ClassifyText,),
    "classify-rows": (ClassifyRows,),
}
DEFAULT_MODELS = {kind.name: kind.default_model for kinds in TASKS.values() for kind in kinds}


def tasks_of(model: Model, settings: Settings) -> dict[str, Task[Any]]:
    if model.manifest is None or model.manifest.task is None:
        return {}
    if model.manifest.task not in TASKS:
        raise SetupError(f"manifest.json names the task '{model.manifest.task}'; expected one of {', '.join(TASKS)}")
    tasks = [kind(model, model.manifest, settings) for kind in TASKS[model.manifest.task]]
    for task in tasks:
        task.warm()
    return {task.name: task for task in tasks}
