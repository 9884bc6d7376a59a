"""One version of a model, with its queue, its tasks and its metrics."""

from concurrent.futures import Executor

from ranvier.monitoring.metrics import ModelMetrics
from ranvier.runtime.batcher import Batcher, Limits
from ranvier.runtime.model import Model
from ranvier.runtime.probes import seconds_per_run
from ranvier.runtime.session import CUDA
from ranvier.runtime.signature import ANY_SIZE
from ranvier.settings import Settings
from ranvier.tasks import tasks_of

CPU_BATCH_ROWS = 64  # past this, a small network gets no faster for each row
CACHED_BATCH_ROWS = 16
CUDA_BATCH_ROWS = 1024
SHORTEST_TIMED_RUN, LONGEST_TIMED_RUN = (
    2e-4,
    5e-3,
)  # seconds: below, the calls are the cost; above, timing delays start-up


class Served:
    def __init__(self, model: Model, settings: Settings, threads: Executor) -> None:
        self.model, self.signature = model, model.signature
        self.key = f"{model.name}/{model.version}"
        self.has_strings = any(spec.datatype == "BYTES" for spec in model.signature.inputs.values())
        self.tasks = tasks_of(model, settings)
        self.metrics = ModelMetrics()
        self.last_used = 0.0  # on the monotonic clock
        stated_rows = model.config.max_batch_size or settings.max_batch_rows
        self.batch_rows = stated_rows or _best_batch_rows(model)
        is_strict = bool(stated_rows) or self.batch_rows == CACHED_BATCH_ROWS
        limits = Limits(self.batch_rows, is_strict, settings.max_queue, settings.max_wait_seconds)
        self.batcher = Batcher(model, limits, threads, self.metrics.count_run)


def _best_batch_rows(model: Model) -> int:
    """A convolutional network is quicker in small batches, whose activations stay in the processor's cache."""
    if model.session.provider == CUDA:
        return CUDA_BATCH_ROWS
    probe, signature = model.probe, model.signature
    if (
        probe is None
        or signature.unmergeable
        or any(ANY_SIZE in spec.stated_shape[1:] for spec in signature.inputs.values())
    ):
        return CPU_BATCH_ROWS

    def seconds(rows: int) -> float:
        return seconds_per_run(model.session, list(signature.outputs), probe.inputs(rows), at_least=0)

    if (
        seconds(1) > LONGEST_TIMED_RUN / 4
        or not SHORTEST_TIMED_RUN < (small := seconds(CACHED_BATCH_ROWS)) < LONGEST_TIMED_RUN
    ):
        return CPU_BATCH_ROWS
    return (
        CACHED_BATCH_ROWS
        if small / CACHED_BATCH_ROWS < 0.95 * seconds(CPU_BATCH_ROWS) / CPU_BATCH_ROWS
        else CPU_BATCH_ROWS
    )
