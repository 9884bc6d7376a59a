"""Logs go to standard error, as text or JSON. They never hold a key, a query string or a body."""

import logging
import sys

from pythonjsonlogger.orjson import OrjsonFormatter

from ranvier.monitoring.record import RequestRecord
from ranvier.settings import Settings

_access_log = logging.getLogger("ranvier.access")


def configure_logging(settings: Settings, worker: int = 0) -> None:
    handler = logging.StreamHandler(sys.stderr)
    if settings.log_format == "json":
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(OrjsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp=True))
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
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


def log_visit(visit: RequestRecord) -> None:
    milliseconds = round(visit.seconds * 1000, 3)
    fields = {
        "route": visit.route,
        "status": visit.status,
        "model": visit.model,
        "version": visit.version,
        "request_id": visit.request_id,
        "milliseconds": milliseconds,
    }
    _access_log.info("%s %s %s ms %s", visit.route, visit.status, milliseconds, visit.request_id, extra=fields)
