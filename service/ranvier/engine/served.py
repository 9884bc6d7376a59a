"""One version of a model, with its queue, its tasks and its metrics."""

from concurrent.futures import Executor

from ranvier.monitoring.metrics import ModelMetrics
from ranvier.runtime.batcher import Batcher, Limits
from ranvier.runtime.model import Model
from ranvier.runtime.session import CUDA
from ranvier.settings import Settings
from ranvier.tasks import tasks_of

CPU_BATCH_ROWS = 64  # past this, a small network gets no faster for each row
CUDA_BATCH_ROWS = 1024


class Served:
    def __init__(self, model: Model, settings: Settings, threads: Executor) -> None:
        self.model, self.signature = model, model.signature
        self.key = f"{model.name}/{model.version}"
        self.has_strings = any(spec.datatype == "BYTES" for spec in model.signature.inputs.values())
        self.tasks = tasks_of(model, settings)
        self.metrics = ModelMetrics()
        self.last_used = 0.0  # on the monotonic clock
        stated_rows = model.config.max_batch_size or settings.max_batch_rows
        self.batch_rows = stated_rows or (CUDA_BATCH_ROWS if model.session.provider == CUDA else CPU_BATCH_ROWS)
        limits = Limits(self.batch_rows, bool(stated_rows), settings.max_queue, settings.max_wait_seconds)
        self.batcher = Batcher(model, limits, threads, self.metrics.count_run)
