"""Counts kept in plain lists, since a client library's locked counters would cost as much as a small model.

A snapshot is nested dictionaries of numbers and lists, so those of several workers can simply be added up.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

type Snapshot = dict[str, Any]

SECONDS = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)
ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024)
CONFIDENCE = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)
MOST_LABELS = 100  # counted by name for each model; any more are counted as OTHER
OTHER = "(other)"


class Histogram:
    __slots__ = ("bounds", "counts", "total")

    def __init__(self, bounds: Sequence[float] = SECONDS) -> None:
        self.bounds, self.counts, self.total = bounds, [0] * (len(bounds) + 1), 0.0

    def observe(self, value: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, value)] += times
        self.total += value * times

    def snapshot(self) -> list[float]:
        """The count in each bucket, then the sum."""
        return [*self.counts, self.total]


class ModelMetrics:
    """Of one version. They go when it is unloaded, which keeps the number of series bounded."""

    def __init__(self) -> None:
        self.succeeded, self.failed, self.queue, self.inference = (Histogram() for _ in range(4))
        self.rows, self.confidence = Histogram(ROWS), Histogram(CONFIDENCE)
        self.labels: Counter[str] = Counter()
        self.comparisons: Counter[str] = Counter()
        self.non_finite = 0  # answers, counted while traffic is split
        self.named = 0  # requests that asked for this version by its number
        self.run_seconds = 0.0  # as the requests saw it: a merged run counts once for each of them
        self.batches: defaultdict[int, list[float]] = defaultdict(lambda: [0, 0.0])  # runs and seconds, by rows

    def count_run(self, rows: int, seconds: float) -> None:
        self.rows.observe(rows)
        self.inference.observe(seconds)
        batch = self.batches[min(rows, ROWS[-1])]
        batch[0] += 1
        batch[1] += seconds

    def count_verdicts(self, verdicts: Iterable[tuple[str, float | None]]) -> None:
        labels = self.labels
        for label, confidence in verdicts:
            labels[label if label in labels or len(labels) < MOST_LABELS else OTHER] += 1
            if confidence is not None:
                self.confidence.observe(float(confidence))

    def snapshot(self) -> Snapshot:
        histograms = {name: value.snapshot() for name, value in vars(self).items() if isinstance(value, Histogram)}
        return histograms | {
            "labels": dict(self.labels),
            "comparisons": dict(self.comparisons),
            "run_seconds": self.run_seconds,
            "batches": {str(rows): list(batch) for rows, batch in self.batches.items()},
        }


class ServerMetrics:
    def __init__(self) -> None:
        # By route, which is a pattern and never a caller's own path, and then by status.
        self.requests: defaultdict[str, defaultdict[int | str, Histogram]] = defaultdict(lambda: defaultdict(Histogram))
        self.refusals: Counter[str] = Counter()

    def snapshot(self) -> Snapshot:
        requests = {
            route: {str(status): histogram.snapshot() for status, histogram in by_status.items()}
            for route, by_status in self.requests.items()
        }
        return {"requests": requests, "refusals": dict(self.refusals)}


def add(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | {key: add(first[key], value) if key in first else value for key, value in second.items()}
    if isinstance(first, list):
        return [one + other for one, other in zip(first, second, strict=True)]
    return first + second


def count_and_sum(histogram: list[float]) -> tuple[int, float]:
    return int(sum(histogram[:-1])), histogram[-1]
