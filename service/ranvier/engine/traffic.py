"""What one version has been asked lately: a few requests to replay, and counts that show drift."""

import logging
import sys
import threading
from collections import deque
from time import monotonic, thread_time
from typing import Any

from ranvier.engine.samples import MOST_ROWS, Kept, Sample, Tasks, features_of, for_replay
from ranvier.monitoring.drift import Feature
from ranvier.runtime.model import Model

log = logging.getLogger(__name__)

WINDOW = 1000  # rows, over all workers; a baseline from traffic has as many
LEAST_WINDOW, LEAST_BASELINE = 125, 250  # of one worker
WAITING_BYTES = 8 << 20  # a request that is larger is not sampled
KEPT_REQUESTS, KEPT_BYTES, KEPT_AT_ONCE = 128, 2 << 20, 32
SAMPLES_A_SECOND, BURST_SECONDS = 1000, 1  # beyond these, groups pass unsampled
ROW_WEIGHT = 0.4  # of a sample, that each further row in it counts for
DIGEST_SECONDS = 0.25  # between turns
BUSY_SHARE, IDLE_SHARE, LEARNING_SHARE = 0.01, 0.1, 0.25  # of the time; the last until the baseline is complete
FIRST_COST = 1e-3  # seconds for a sample, until that is measured


class Traffic:
    """The event loop only hands it references. All the work is in `digest`, on another thread."""

    def __init__(self, model: Model, tasks: Tasks, workers: int) -> None:
        self._model, self._tasks = model, tasks
        self._window, self._baseline = max(LEAST_WINDOW, WINDOW // workers), max(LEAST_BASELINE, WINDOW // workers)
        self._waiting: deque[Sample] = deque()
        self._kept: deque[tuple[Kept, int]] = deque(maxlen=KEPT_REQUESTS)
        self._features: dict[str, Feature] = {}
        self._digesting = threading.Lock()
        self._rows = 0  # digested so far
        self._cost, self._spent, self._rested_from = FIRST_COST, 0.0, 0.0  # of the last digest
        self._log_level = logging.ERROR
        self.due = 0.0  # when it next wants a sample, on the monotonic clock
        self.counts: dict[str, Any] = {}  # by feature

    def keep(self, sample: Sample, now: float) -> None:
        waiting, rows = self._waiting, min(sample.rows, MOST_ROWS)
        if self._rows < self._baseline:
            window = self._baseline + self._window
        else:
            window, pause = self._window, (1 + (rows - 1) * ROW_WEIGHT) / SAMPLES_A_SECOND
            self.due = max(self.due, now - BURST_SECONDS) + pause
        if room := min(WAITING_BYTES // (sample.size + 1), window // rows + 1):
            waiting.append(sample)
            if len(waiting) > room:
                _take(waiting, len(waiting) - room)

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def recent(self) -> list[Kept]:
        """The newest first."""
        self.digest()
        with self._digesting:
            return [each for each, _ in reversed(self._kept)]

    def inherit(self, earlier: Traffic) -> None:
        """So that a version can be judged even if it follows this one at once."""
        with earlier._digesting:
            kept = list(earlier._kept)
        with self._digesting:
            self._kept = deque([*kept, *self._kept], KEPT_REQUESTS)

    def digest_some(self, *, is_busy: bool) -> None:
        """As much as its share of the time allows."""
        share = LEARNING_SHARE if self._rows < self._baseline else BUSY_SHARE if is_busy else IDLE_SHARE
        if self._spent <= share * (monotonic() - self._rested_from):
            self.digest(max(1, int(share * DIGEST_SECONDS / self._cost)))

    def digest(self, most: int = sys.maxsize) -> None:
        with self._digesting:
            started = thread_time()
            if samples := _take(self._waiting, min(most, len(self._waiting))):
                self._rows += sum([min(sample.rows, MOST_ROWS) for sample in samples])
                self._remember(samples)
                try:
                    self._count(samples)
                except Exception as error:  # its message may quote a caller's data
                    log.log(self._log_level, "%s: cannot watch for drift: %s", self._model.name, type(error).__name__)
                    self._log_level = logging.DEBUG
                self._spent, self._rested_from = max(thread_time() - started, 1e-5), monotonic()
                self._cost = self._spent / len(samples)

    def _remember(self, samples: list[Sample]) -> None:
        chosen = samples[:: -(-len(samples) // KEPT_AT_ONCE)]
        for sample in chosen:
            self._kept += for_replay(sample, self._model, KEPT_AT_ONCE // len(chosen))
        size = sum([own for _, own in self._kept])
        while size > KEPT_BYTES and len(self._kept) > 1:
            size -= self._kept.popleft()[1]

    def _count(self, samples: list[Sample]) -> None:
        trained = self._model.manifest.baseline if self._model.manifest else {}
        for features in features_of(samples, self._model, self._tasks):
            for name, values in features.items():
                if name not in self._features:
                    self._features[name] = Feature(trained.get(name), self._baseline, self._window)
                self._features[name].add(values)
        self.counts = {name: feature.counts() for name, feature in self._features.items()}


def _take(waiting: deque[Sample], most: int) -> list[Sample]:
    """The oldest. The loop and the digesting thread both take, so it may be empty at any moment."""
    taken = []
    try:
        for _ in range(most):
            taken.append(waiting.popleft())
    except IndexError:
        pass
    return taken
