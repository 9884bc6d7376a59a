import json
import queue
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from ranvier.settings import bundled_models
from support.pictures import digit, saved
from support.servers import Server, tensor, until

ONES = {"inputs": [tensor([1, 1, 1])]}
INFER = "/v2/models/double/infer"


def test_metrics_add_up_over_workers():
    with Server(models=bundled_models() / "digits-cnn", workers=2) as server:
        for value in [7] * 20 + [2] * 10:  # each on a new connection, so both workers get some
            httpx.post(f"{server.url}/v1/digits/classify", content=saved(digit(value)), verify=False)
        server.post("/v1/digits/classify", content=b"no image")
        assert server.metric("ranvier_requests_total", route="/v1/digits/classify", status="200") == 30
        assert server.metric("ranvier_request_seconds_bucket", route="/v1/digits/classify", le="+Inf") == 31
        assert (
            server.metric("ranvier_refusals_total", reason="BadInput")
            == server.metric("ranvier_model_failures_total")
            == 1
        )
        assert server.metric("ranvier_predictions_total", model="digits-cnn", label="7") == 20
        assert server.metric("ranvier_confidence_count") == server.metric("ranvier_batch_rows_sum") == 30
        assert 0 < server.metric("ranvier_inference_seconds_sum") < server.metric("ranvier_model_request_seconds_sum")
        assert server.metric("ranvier_model_loaded", provider="CPUExecutionProvider") == 2
        assert server.get("/v2/models/stats").json()["model_stats"][0]["inference_stats"]["success"]["count"] == 30


def test_callers_cannot_add_series(zoo):
    def visit(number):
        zoo.get(f"/unknown-{number}")
        zoo.post(f"/v2/models/unknown-{number}/infer")
        zoo.post(f"/v2/models/double/versions/{number + 100}/infer")
        return zoo.get("/metrics").text.count("\n")

    visit(0)
    assert len({visit(number) for number in range(1, 10)}) == 1


def test_request_ids_are_made_or_passed_on(zoo):
    assert zoo.get("/livez").headers["x-request-id"] != zoo.get("/nowhere").headers["x-request-id"]
    assert zoo.post(INFER, json=ONES, headers={"X-Request-ID": "abc-1"}).headers["x-request-id"] == "abc-1"
    assert "<" not in zoo.get("/livez", headers={"X-Request-ID": "<b> x"}).headers["x-request-id"]


def test_server_timing_is_given_on_request(zoo):
    assert "server-timing" not in zoo.post(INFER, json=ONES).headers
    header = zoo.post("/v2/models/heavy/infer", json=ONES, headers={"X-Server-Timing": "1"}).headers["server-timing"]
    times = {name: float(value) for name, value in re.findall(r"(\w+);dur=([\d.]+)", header)}
    assert 0 < times["inference"] <= times["total"] - times["queue"] + 0.01


def attributes_of(message):
    return {each.key: each.value.string_value or each.value.int_value for each in message.attributes}


def test_a_trace_protocol_that_is_not_spoken_stops_the_start():
    with Server(wait=False, traces=True, environment={"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}) as server:
        assert server.process.wait(30) == 1
        assert "OTEL_EXPORTER_OTLP_PROTOCOL is 'grpc'" in server.log


def test_json_logs_and_traces(launcher, zoo_folder):
    received = queue.Queue()

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put(ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        otel = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": 50,
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=scoring,team=blue",
        }
        settings = {"traces": True, "access_log": True, "log_format": "json"}
        with Server(launcher, models=zoo_folder / "double", environment=otel, **settings) as server:
            trace, parent = "ab" * 16, "cd" * 8
            context = {"traceparent": f"00-{trace}-{parent}-01", "tracestate": "vendor=7"}
            server.post(f"{INFER}?secret=1", json=ONES, headers=context | {"X-Request-ID": "r1"})
            exports = iter(lambda: received.get(timeout=30).resource_spans[0], None)
            resource, span = next(
                (each.resource, span)
                for each in exports
                for span in each.scope_spans[0].spans
                if span.trace_id.hex() == trace
            )
            assert (span.name, span.parent_span_id.hex()) == ("POST /v2/models/{name}/infer", parent)
            assert span.trace_state == "vendor=7"
            assert attributes_of(resource).items() >= {"service.name": "scoring", "team": "blue"}.items()
            standard = {"http.request.method": "POST", "http.response.status_code": 200, "url.path": INFER}
            assert attributes_of(span).items() >= (standard | {"http.route": "/v2/models/{name}/infer"}).items()
            line = until(lambda: [line for line in server.log.splitlines() if '"r1"' in line])[0]
            assert (
                json.loads(line).items()
                >= {"level": "INFO", "status": 200, "model": "double", "request_id": "r1"}.items()
            )
        collector.shutdown()
