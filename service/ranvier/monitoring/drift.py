"""How far a feature's recent values are from its baseline, by the population stability index (PSI).

PSI = Σ (recent - baseline) ln(recent / baseline), over the shares of the values that fall in each bin.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ranvier.manifest import BINS, Histogram
from ranvier.runtime.signature import Array

NEW, MISSING = BINS, BINS + 1
DECILES = np.arange(1, 10) / 10
MOST_DISCRETE = 12  # a number with no more values than this is a category
LARGE_SHIFT = 0.25  # the usual rule of thumb
FALSE_ALARMS = 1e-3  # of windows, for all of a model's features together
LEAST_RECENT = 50


def histogram_of(values: Array) -> Histogram:
    """Bins that suit these values, with their counts."""
    present = values[~_is_missing(values)]
    counts = Counter(present.tolist())
    if values.dtype.kind == "O" or len(counts) <= MOST_DISCRETE:
        # One that is seen once joins the new ones, which makes their share a fair guess of how often those come.
        usual: list[Any] = sorted(value for value, count in counts.most_common(BINS) if count > 1)
        bins = Histogram(categories=usual, counts=[])
    else:
        bins = Histogram(edges=np.unique(np.quantile(present, DECILES, method="lower")).tolist(), counts=[])
    return bins.model_copy(update={"counts": _counts(_bins_of(values, bins))})


class Feature:
    """One worker's view. With no baseline, its first `size` values become that."""

    def __init__(self, baseline: Histogram | None, size: int, window: int) -> None:
        self._baseline, self._is_trained, self._size, self._window = baseline, baseline is not None, size, window
        self._first: list[Array] = []
        self._recent = np.zeros(0, np.uint8)

    def add(self, values: Array) -> None:
        if self._baseline is None:
            self._first.append(values.copy())
            if sum(map(len, self._first)) < self._size:
                return
            first, values = np.split(np.concatenate(self._first), [self._size])
            self._baseline, self._first = histogram_of(first), []
        bins = _bins_of(values[-self._window :], self._baseline)
        self._recent = np.concatenate([self._recent, bins])[-self._window :]

    def counts(self) -> dict[str, Any]:
        """Nothing but counts, since they are written where other workers can add them to their own."""
        baseline = self._baseline.counts if self._baseline and len(self._recent) else _counts(self._recent[:0])
        return {"trained": int(self._is_trained), "baseline": baseline, "recent": _counts(self._recent)}


def report(features: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """From the counts of all workers. The most drifted feature comes first."""
    ready = {name: counts for name, counts in features.items() if sum(counts["recent"]) >= LEAST_RECENT}
    scored = [{"name": name} | _score(counts, FALSE_ALARMS / len(ready)) for name, counts in ready.items()]
    return {
        "baseline": "training" if any(counts["trained"] for counts in features.values()) else "traffic",
        "samples": max((sum(counts["recent"]) for counts in features.values()), default=0),
        "drifted": any(feature["drifted"] for feature in scored),
        "features": sorted(scored, key=lambda feature: (not feature["drifted"], -feature["score"])),
    }


def _score(counts: Mapping[str, Any], false_alarms: float) -> dict[str, Any]:
    baseline, recent = np.array(counts["baseline"], float), np.array(counts["recent"], float)
    baseline /= counts["trained"] or 1  # each worker reports the same training data
    sizes, is_used = np.array([baseline.sum(), recent.sum()]), baseline + recent > 0
    # One count is shared out in proportion to each bin, so that an empty one has a logarithm.
    before, now = (each[is_used] + size / sizes.sum() for each, size in zip((baseline, recent), sizes, strict=True))
    before, now = before / before.sum(), now / now.sum()
    psi = float(np.sum((now - before) * np.log(now / before)))
    # With no drift, PSI is about χ² (1/n + 1/m). This is Laurent and Massart's bound on the tail of that.
    freedom, surprise = len(now) - 1, -math.log(false_alarms)
    chance = (freedom + 2 * math.sqrt(freedom * surprise) + 2 * surprise) * float(np.sum(1 / sizes))
    shares = {"missing": round(recent[MISSING] / sizes[1], 4), "new": round(recent[NEW] / sizes[1], 4)}
    return {"score": round(psi, 4), "drifted": psi > max(LARGE_SHIFT, chance)} | shares


def _is_missing(values: Array) -> Array:
    is_missing: Array = values == "" if values.dtype.kind == "O" else ~np.isfinite(values)
    return is_missing


def _bins_of(values: Array, histogram: Histogram) -> Array:
    if histogram.categories is None and values.dtype.kind != "O":
        bins = np.searchsorted(np.array(histogram.edges, values.dtype), values)
    else:
        places = {category: place for place, category in enumerate(histogram.categories or ())}
        bins = np.array([places.get(value, NEW) for value in values.tolist()], int)
    return np.where(_is_missing(values), MISSING, bins).astype(np.uint8)


def _counts(bins: Array | Sequence[int]) -> list[int]:
    counts: list[int] = np.bincount(bins, minlength=MISSING + 1).tolist()
    return counts
