"""OpenTelemetry traces, sent where the standard OTEL_* variables say."""

import time
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ranvier.monitoring.record import RequestRecord

_SHARED_ATTRIBUTES = ("route", "status", "is_our_fault", "model", "version", "queue_seconds", "run_seconds")


class Traces:
    """A span is made once its request is over, so the request path carries no tracing context."""

    def __init__(self, *, has_tls: bool) -> None:
        resource = Resource.create({SERVICE_NAME: "ranvier"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer, self._scheme = self._provider.get_tracer("ranvier"), "https" if has_tls else "http"

    def record(self, record: RequestRecord) -> None:
        ended = time.time_ns()
        shared = {name: getattr(record, name) for name in _SHARED_ATTRIBUTES}
        for call in record.calls:
            seconds, facts = record.ended - call.started, call.trace_facts(self._scheme)
            fields: dict[str, Any] = shared | {"request_id": call.request_id.decode(), "seconds": seconds}
            attributes = {f"ranvier.{name}": value for name, value in fields.items()} | facts.attributes
            attributes["error.type"] = str(record.status) if record.is_our_fault else None
            known = {name: value for name, value in attributes.items() if value is not None}
            context = {"traceparent": facts.parent.decode("latin-1"), "tracestate": facts.state.decode("latin-1")}
            parent = TraceContextTextMapPropagator().extract(context)
            started = ended - int(seconds * 1e9)
            span = self._tracer.start_span(facts.name, parent, SpanKind.SERVER, known, start_time=started)
            if record.is_our_fault:
                span.set_status(StatusCode.ERROR)
            span.end(ended)

    def close(self) -> None:
        self._provider.shutdown()
