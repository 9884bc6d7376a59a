"""A snapshot in Prometheus's text format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from ranvier.monitoring import drift
from ranvier.monitoring.metrics import CONFIDENCE, ROWS, SECONDS, Snapshot, count_and_sum

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_MODEL = ["model", "version"]
_MODEL_HISTOGRAMS = (
    ("succeeded", "ranvier_model_request_seconds", "Time to answer a request to the model.", SECONDS),
    ("queue", "ranvier_queue_seconds", "Time that a request waited for the model.", SECONDS),
    ("inference", "ranvier_inference_seconds", "Time of one run of the model.", SECONDS),
    ("rows", "ranvier_batch_rows", "Rows in one run of the model.", ROWS),
    ("confidence", "ranvier_confidence", "Confidence of each prediction on a task route.", CONFIDENCE),
)
_MODEL_COUNTERS = (
    ("labels", "ranvier_predictions", "Predictions on task routes.", "label"),
    ("comparisons", "ranvier_comparisons", "Answers of a canary or shadow, against the main version's.", "outcome"),
)


def render(snapshot: Snapshot) -> bytes:
    return generate_latest(_Collector(snapshot))


@dataclass(frozen=True)
class _Collector:
    snapshot: Snapshot

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._models()
        yield from self._gauges()
        yield from self._rollouts()
        yield from self._drift()

    def _requests(self) -> Iterator[Metric]:
        counts = CounterMetricFamily("ranvier_requests", "Requests answered.", labels=["route", "status"])
        times = HistogramMetricFamily("ranvier_request_seconds", "Time to answer.", labels=["route", "status"])
        for route, by_status in self.snapshot["requests"].items():
            for status, histogram in by_status.items():
                counts.add_metric([route, status], count_and_sum(histogram)[0])
                times.add_metric([route, status], _buckets(histogram, SECONDS), histogram[-1])
        refusals = CounterMetricFamily("ranvier_refusals", "Requests answered with an error.", labels=["reason"])
        for reason, count in self.snapshot["refusals"].items():
            refusals.add_metric([reason], count)
        yield from (counts, times, refusals)

    def _models(self) -> Iterator[Metric]:
        models = [(key.rsplit("/", 1), counts) for key, counts in self.snapshot["models"].items()]
        for field, name, meaning, bounds in _MODEL_HISTOGRAMS:
            histograms = HistogramMetricFamily(name, meaning, labels=_MODEL)
            for labels, counts in models:
                histograms.add_metric(labels, _buckets(counts[field], bounds), counts[field][-1])
            yield histograms
        for field, name, meaning, label in _MODEL_COUNTERS:
            counters = CounterMetricFamily(name, meaning, labels=[*_MODEL, label])
            for labels, counts in models:
                for value, count in counts[field].items():
                    counters.add_metric([*labels, value], count)
            yield counters
        failures = CounterMetricFamily("ranvier_model_failures", "Failed requests to the model.", labels=_MODEL)
        for labels, counts in models:
            failures.add_metric(labels, count_and_sum(counts["failed"])[0])
        yield failures

    def _gauges(self) -> Iterator[Metric]:
        now = self.snapshot["now"]
        loaded = GaugeMetricFamily("ranvier_model_loaded", "Workers that serve it.", labels=[*_MODEL, "provider"])
        for key, workers in now["loaded"].items():
            loaded.add_metric(key.rsplit("/", 2), workers)
        waiting = GaugeMetricFamily("ranvier_queue_length", "Requests waiting for the model.", labels=_MODEL)
        for key, length in now["waiting"].items():
            waiting.add_metric(key.rsplit("/", 1), length)
        yield from (loaded, waiting)
        yield GaugeMetricFamily("ranvier_workers", "Worker processes that are serving.", now["workers"])
        yield GaugeMetricFamily("ranvier_buffered_bytes", "Requests and replies held in memory.", now["buffered_bytes"])
        yield GaugeMetricFamily("ranvier_load_failures", "Versions that fail to load, in all workers.", now["failures"])

    def _rollouts(self) -> Iterator[Metric]:
        held = GaugeMetricFamily("ranvier_version_held", "1 while it is held back.", labels=[*_MODEL, "cause"])
        changed = GaugeMetricFamily("ranvier_rollout_changed_ratio", "Share of replayed answers.", labels=_MODEL)
        speed = GaugeMetricFamily("ranvier_rollout_speed_ratio", "Against the version before.", labels=_MODEL)
        for key, verdict in self.snapshot["verdicts"].items():
            labels = key.rsplit("/", 1)
            held.add_metric([*labels, verdict["cause"] or "none"], verdict["cause"] is not None)
            if verdict["changed"] is not None:
                changed.add_metric(labels, verdict["changed"])
                speed.add_metric(labels, verdict["speed"])
        yield from (held, changed, speed)

    def _drift(self) -> Iterator[Metric]:
        scores = GaugeMetricFamily("ranvier_drift_score", "Population stability index.", labels=[*_MODEL, "feature"])
        drifted = GaugeMetricFamily("ranvier_drifted", "1 while any feature has drifted.", labels=_MODEL)
        for key, counts in self.snapshot["now"]["drift"].items():
            labels, report = key.rsplit("/", 1), drift.report(counts)
            drifted.add_metric(labels, report["drifted"])
            for feature in report["features"]:
                scores.add_metric([*labels, feature["name"]], feature["score"])
        yield from (scores, drifted)


def _buckets(histogram: list[float], bounds: Sequence[float]) -> list[tuple[str, float]]:
    return list(zip([*map(str, map(float, bounds)), "+Inf"], accumulate(histogram[:-1]), strict=True))
