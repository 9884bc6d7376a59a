"""One version of a model, with its queue, its tasks and its metrics."""

import math
from concurrent.futures import Executor

from ranvier.engine.traffic import Traffic
from ranvier.monitoring.metrics import ModelMetrics
from ranvier.runtime.batcher import Batcher, Limits
from ranvier.runtime.examination import CACHED_BATCH_ROWS, USUAL_BATCH_ROWS
from ranvier.runtime.model import Model
from ranvier.runtime.session import CUDA
from ranvier.runtime.turn import Turn
from ranvier.settings import Settings
from ranvier.tasks import tasks_of

CPU_BATCH_POSITIONS = 1024  # past this, a Transformer leaves the cache and takes up to three times as long a word
CUDA_BATCH_ROWS = 1024
OUTPUT_SHARE = 1 / 16  # of the memory budget, that the outputs of one run may be expected to take


class Served:
    def __init__(self, model: Model, settings: Settings, turn: Turn, threads: Executor) -> None:
        self.model, self.signature = model, model.signature
        self.key = f"{model.name}/{model.version}"
        self.has_strings = model.signature.has_strings
        self.tasks = tasks_of(model, settings)
        self.metrics, self.traffic = ModelMetrics(), Traffic(model, self.tasks, settings.worker_count)
        self.last_used = 0.0  # on the monotonic clock
        stated_rows = model.config.max_batch_size or settings.max_batch_rows
        is_cuda = model.session.provider == CUDA
        strict_rows = stated_rows or (CACHED_BATCH_ROWS if model.findings.likes_small_batches else None)
        self.batch_rows = strict_rows or (CUDA_BATCH_ROWS if is_cuda else USUAL_BATCH_ROWS)
        affordable_rows = max(1, int(OUTPUT_SHARE * settings.max_buffered_bytes / (model.findings.row_bytes or 1)))
        rows, is_strict = min(self.batch_rows, affordable_rows), bool(strict_rows) or affordable_rows < self.batch_rows
        positions = math.inf if is_cuda or stated_rows else CPU_BATCH_POSITIONS
        limits = Limits(rows, is_strict, positions, settings.max_queue, settings.max_wait_seconds)
        self.batcher = Batcher(model, limits, turn, threads, self.metrics.count_run)
