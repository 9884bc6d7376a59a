"""Logs go to standard error, as text or JSON. They never hold a key, a query string or a body."""

import logging
import os
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from select import PIPE_BUF

import orjson
from pythonjsonlogger.orjson import OrjsonFormatter

from ranvier.monitoring.record import RequestRecord
from ranvier.settings import Settings

_TIME_OF_DAY = "%H:%M:%S"


def configure_logging(settings: Settings, worker: int = 0) -> None:
    handler = logging.StreamHandler(sys.stderr)
    if settings.log_format == "json":
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(OrjsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True))
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", _TIME_OF_DAY))
    for name, level in (("ranvier", logging.INFO), ("asyncio", logging.WARNING), ("uvicorn.error", logging.ERROR)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
    for name in logging.root.manager.loggerDict:
        if name.startswith(("ranvier", "asyncio")):
            logging.getLogger(name).disabled = False  # BentoML's own set-up disables every logger that it finds
    logging.getLogger("ranvier.runtime.repository").disabled = worker > 0  # they would all say the same
    for name in ("python_multipart", "bentoml.serve", "bentoml._internal.server.http_app"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # they quote the input that they reject


def log_as_text(record: RequestRecord) -> None:
    """The access log skips `logging`, which takes longer over one line than a small model over one request."""
    start = f"{time.strftime(_TIME_OF_DAY)} INFO {record.route} {record.status} ".encode()
    ended = record.ended
    _write([b"%b%.3f ms %b\n" % (start, 1000 * (ended - call.started), call.request_id) for call in record.calls])


def log_as_json(record: RequestRecord) -> None:
    route, status = record.route, record.status
    shared = {"level": "INFO", "logger": "ranvier.access", "timestamp": datetime.now(UTC).isoformat()}
    shared_fields = shared | {"route": route, "status": status, "model": record.model, "version": record.version}
    lines = []
    for call in record.calls:
        request_id, milliseconds = call.request_id.decode(), round(1000 * (record.ended - call.started), 3)
        message = f"{route} {status} {milliseconds} ms {request_id}"
        fields = shared_fields | {"message": message, "request_id": request_id, "milliseconds": milliseconds}
        lines.append(orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE))
    _write(lines)


def _write(lines: list[bytes]) -> None:
    """In pieces that a pipe takes whole, so that several workers' lines never mix."""
    at_once = max(1, PIPE_BUF // max(map(len, lines)))
    with suppress(OSError):  # a log that nobody can take must not fail the requests
        for start in range(0, len(lines), at_once):
            os.write(sys.stderr.fileno(), b"".join(lines[start : start + at_once]))
