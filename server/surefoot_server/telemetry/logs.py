"""The server's own log: one line for each event, as JSON or as text, with secrets masked."""

import json
import logging
from datetime import UTC, datetime

from surefoot_server.engine.ports import Observer
from surefoot_server.engine.state import Attempt, RunRecord, StepRecord
from surefoot_server.secrets import Secrets

logger = logging.getLogger("surefoot_server.runs")

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.secrets = Secrets({})
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        mask, level = self.secrets.mask_text, record.levelname.lower()
        message = mask(record.getMessage())
        details = {
            name: value if isinstance(value, int | float | None) else mask(str(value))
            for name, value in vars(record).items()
            if name not in _STANDARD_FIELDS
        }
        trace = mask(self.formatException(record.exc_info)) if record.exc_info else None
        if self._as_json:
            line = {"time": time, "level": level, "message": message, **details}
            return json.dumps(line | ({"exception": trace} if trace else {}))
        pairs = (f"{name}={json.dumps(value)}" for name, value in details.items())
        return " ".join([time, level, message, *pairs]) + (f"\n{trace}" if trace else "")


def configure(level: str, format: str) -> None:
    # No line shows these, and the logging guide gives this way not to gather them.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("surefoot_server").setLevel(level.upper())
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """gRPC puts raw bytes in its error for a socket that it cannot open, and then logs a traceback
    for reading them. The error still reaches the caller, who logs it."""
    return not str(record.msg).startswith("Invalid encoding on")


def mask_with(secrets: Secrets) -> None:
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, _Formatter):
            handler.formatter.secrets = secrets


class LogObserver(Observer):
    def attempt_ended(self, step: StepRecord, attempt: Attempt) -> None:
        if attempt.error and attempt.id:
            details = {"run": step.root, "path": step.path, "attempt": attempt.number}
            details |= {"code": attempt.error.code, "effect": attempt.effect}
            level = logging.WARNING if attempt.effect == "unknown" else logging.DEBUG
            logger.log(level, "an attempt failed", extra=details)

    def run_ended(self, run: RunRecord) -> None:
        details = {"run": run.id, "flow": run.flow, "status": run.status}
        if run.error:
            details["code"] = run.error.code
        logger.log(logging.DEBUG if run.parent else logging.INFO, "a run ended", extra=details)
