"""What an executor says, in the engine's terms. An executor may be anyone's, so all is checked."""

from collections.abc import Iterable
from typing import Any

from surefoot.v1 import executor_pb2 as pb
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.dispatch import output_check
from surefoot_server.engine.ports import LogLine, Outcome
from surefoot_server.engine.state import INLINE_BYTES, Effect
from surefoot_server.flows.model import Declarations, PluginKind

_EFFECTS: dict[int, Effect] = {pb.EFFECT_NONE: "none", pb.EFFECT_POSSIBLE: "possible"}
_RECOVERIES: dict[str, Any] = {name: name for name in ("suspend", "fail", "rerun")}
_LATEST_TIME = 253_402_300_799  # The last that a timestamp can hold.


def plugin_kind(kind: pb.Kind) -> PluginKind:
    try:
        schema = data.parse(kind.config_schema_json or "{}")
    except data.InvalidData as error:
        raise ValueError(f"the config schema of '{kind.name}' is {error}") from None
    said = kind.declarations
    recovery = _RECOVERIES.get(said.recovery)
    return PluginKind(
        schema, Declarations(said.idempotent, said.safe_to_retry, said.risk or None, recovery)
    )


def outcome(response: pb.ExecuteResponse) -> Outcome:
    match response.WhichOneof("outcome"):
        case "success":
            return _success(response.success)
        case "failure":
            return _failure(response.failure)
    if response.declined in (pb.DECLINED_NOT_STARTED, pb.DECLINED_FULL):
        return Outcome("not_started", code="not_started", message="it never began", effect="none")
    if response.declined == pb.DECLINED_OTHER_INSTANCE:
        return restarted()
    return lost("the executor no longer knows what became of the attempt")


def restarted() -> Outcome:
    return lost("the executor ended while it had the attempt")


def lost(why: str, may_report: bool = False) -> Outcome:
    return Outcome("lost", code="executor_lost", message=why, may_report=may_report)


def abandoned(code: str, message: str) -> Outcome:
    return Outcome("abandoned", code=code, message=message, may_report=True)


def unusable(code: str, message: str) -> Outcome:
    return Outcome("unusable", code=code, message=message)


def log_lines(lines: Iterable[pb.LogLine]) -> list[LogLine]:
    return [
        LogLine(
            line.number,
            min(max(line.time.seconds + line.time.nanos / 1e9, 0), _LATEST_TIME),
            line.level,
            line.text,
        )
        for line in lines
    ]


def _success(success: pb.Success) -> Outcome:
    if success.HasField("unusable_output"):
        why = success.unusable_output
        return unusable(why.code or "invalid_output", why.message)
    text = success.output_json
    try:
        output = output_check.parse(text)
    except output_check.Unusable as error:
        return unusable(*error.args)
    if success.paged_key and not isinstance(output, dict):
        return unusable("invalid_output", "an output with a paged list must be an object")
    if len(text) > INLINE_BYTES and not success.paged_key:
        return Outcome("success", output_json=data.dump(output))
    return Outcome("success", output)


def _failure(failure: pb.Failure) -> Outcome:
    waits = failure.HasField("retry_after")
    return Outcome(
        "failure",
        code=failure.code or "executor_error",
        message=failure.message,
        details=_details(failure.details_json),
        retryable=failure.retryable,
        retry_after=failure.retry_after.ToMilliseconds() / 1000 if waits else None,
        effect=_EFFECTS.get(failure.effect, "unknown"),
    )


def _details(text: str) -> Json:
    try:
        details = data.parse(text or "{}")
    except data.InvalidData as error:
        return {"unreadable": str(error)}
    return details if isinstance(details, dict) else {"value": details}
