"""An email that only some of its recipients got."""

from surefoot_server.data import Json
from surefoot_server.engine.state import Attempt, StepRecord

_CODE = "email_partly_refused"


def is_partly_delivered(record: StepRecord) -> bool:
    """Whether the step's last attempt was, and nobody has decided what is to follow."""
    if record.kind != "email" or record.layers.in_error_path or not record.attempts:
        return False
    attempt = record.attempts[-1]
    is_decided = attempt.decision and attempt.decision.source != "late_result"
    return not is_decided and _details(attempt) is not None


def was_partly_delivered(record: StepRecord) -> bool:
    return record.kind == "email" and any(_details(it) is not None for it in record.attempts)


def for_the_remaining(record: StepRecord, config: Json) -> Json:
    """The config of an attempt that follows a partial delivery: for the refused alone."""
    if record.kind != "email":
        return config
    for attempt in reversed(record.attempts):
        if refused := (_details(attempt) or {}).get("refused"):
            return config | {"envelope_to": list(refused)}
    return config


def _details(attempt: Attempt) -> Json:
    """Those of the attempt's partial delivery, or None if it was none."""
    late = attempt.late_result or {}
    error = late.get("error") or (attempt.error.as_data() if attempt.error else {})
    return error["details"] if error.get("code") == _CODE else None
