"""OpenTelemetry traces, sent where the standard OTEL_* variables say."""

import os
import time
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ranvier.monitoring.record import RequestRecord

_SHARED_ATTRIBUTES = ("route", "status", "is_our_fault", "model", "version", "queue_seconds", "run_seconds")


class Traces:
    """A span is made once its request is over, so the request path carries no tracing context."""

    def __init__(self) -> None:
        resource = Resource.create({} if "OTEL_SERVICE_NAME" in os.environ else {"service.name": "ranvier"})
        self._provider = TracerProvider(resource=resource)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("ranvier")

    def record(self, record: RequestRecord) -> None:
        ended = time.time_ns()
        shared = {name: getattr(record, name) for name in _SHARED_ATTRIBUTES}
        for call in record.calls:
            seconds = record.ended - call.started
            fields: dict[str, Any] = shared | {"request_id": call.request_id.decode(), "seconds": seconds}
            attributes = {f"ranvier.{name}": value for name, value in fields.items() if value is not None}
            parent = TraceContextTextMapPropagator().extract({"traceparent": call.traceparent()})
            started = ended - int(seconds * 1e9)
            span = self._tracer.start_span(record.route, parent, SpanKind.SERVER, attributes, start_time=started)
            if record.is_our_fault:
                span.set_status(StatusCode.ERROR)
            span.end(ended)

    def close(self) -> None:
        self._provider.shutdown()
