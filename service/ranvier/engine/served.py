"""One version of a model, with its queue, its tasks and its metrics."""

import math
from concurrent.futures import Executor

from ranvier.monitoring.metrics import ModelMetrics
from ranvier.runtime.batcher import Batcher, Limits
from ranvier.runtime.model import Model
from ranvier.runtime.probes import seconds_per_run
from ranvier.runtime.session import CUDA
from ranvier.runtime.signature import ANY_SIZE
from ranvier.runtime.turn import Turn
from ranvier.settings import Settings
from ranvier.tasks import tasks_of

CPU_BATCH_ROWS = 64  # past this, a small network gets no faster for each row
CACHED_BATCH_ROWS = 16
CPU_BATCH_POSITIONS = 1024  # past this, a Transformer leaves the cache and takes up to three times as long a word
CUDA_BATCH_ROWS = 1024
SHORTEST_TIMED_RUN = 2e-4  # seconds; below this, the call itself is the cost
LONGEST_TIMED_RUN = 5e-3  # above this, timing would delay the start


class Served:
    def __init__(self, model: Model, settings: Settings, turn: Turn, threads: Executor) -> None:
        self.model, self.signature = model, model.signature
        self.key = f"{model.name}/{model.version}"
        self.has_strings = any(spec.datatype == "BYTES" for spec in model.signature.inputs.values())
        self.tasks = tasks_of(model, settings)
        self.metrics = ModelMetrics()
        self.last_used = 0.0  # on the monotonic clock
        stated_rows = model.config.max_batch_size or settings.max_batch_rows
        is_cuda = model.session.provider == CUDA
        strict_rows = stated_rows or (CACHED_BATCH_ROWS if not is_cuda and _likes_small_batches(model) else None)
        self.batch_rows = strict_rows or (CUDA_BATCH_ROWS if is_cuda else CPU_BATCH_ROWS)
        positions = math.inf if is_cuda or stated_rows else CPU_BATCH_POSITIONS
        limits = Limits(self.batch_rows, bool(strict_rows), positions, settings.max_queue, settings.max_wait_seconds)
        self.batcher = Batcher(model, limits, turn, threads, self.metrics.count_run)


def _likes_small_batches(model: Model) -> bool:
    """A convolutional network does: their activations stay in the processor's cache."""
    probe, signature = model.probe, model.signature
    has_open_sizes = any(ANY_SIZE in spec.stated_shape[1:] for spec in signature.inputs.values())
    if probe is None or signature.unmergeable or has_open_sizes:
        return False

    def seconds(rows: int) -> float:
        return seconds_per_run(model.session, list(signature.outputs), probe.inputs(rows), at_least=0)

    if seconds(1) > LONGEST_TIMED_RUN / 4:
        return False
    small = seconds(CACHED_BATCH_ROWS)
    is_timeable = SHORTEST_TIMED_RUN < small < LONGEST_TIMED_RUN
    return is_timeable and small / CACHED_BATCH_ROWS < 0.95 * seconds(CPU_BATCH_ROWS) / CPU_BATCH_ROWS
