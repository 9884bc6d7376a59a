"""OpenTelemetry traces, sent where the standard OTEL_* variables say."""

import os
import time

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ranvier.monitoring.record import RequestRecord


class Traces:
    """A span is made once its request is over, so the request path carries no tracing context."""

    def __init__(self) -> None:
        resource = Resource.create({} if "OTEL_SERVICE_NAME" in os.environ else {"service.name": "ranvier"})
        self._provider = TracerProvider(resource=resource)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("ranvier")

    def record(self, visit: RequestRecord) -> None:
        ended = time.time_ns()
        parent = TraceContextTextMapPropagator().extract({"traceparent": visit.traceparent})
        fields = visit._asdict().items()
        attributes = {f"ranvier.{name}": value for name, value in fields if value is not None and name != "traceparent"}
        started = ended - int(visit.seconds * 1e9)
        span = self._tracer.start_span(visit.route, parent, SpanKind.SERVER, attributes, start_time=started)
        if visit.is_our_fault:
            span.set_status(StatusCode.ERROR)
        span.end(ended)

    def close(self) -> None:
        self._provider.shutdown()
