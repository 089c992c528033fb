"""A refusal as a gRPC status."""

from dataclasses import asdict

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2

from surefoot.v1 import flow_pb2
from surefoot_server import data
from surefoot_server.problems import Problem, Refused, Unmet

_Code = grpc.StatusCode
_CODES = {
    "unauthenticated": _Code.UNAUTHENTICATED,
    "forbidden": _Code.PERMISSION_DENIED,
    **dict.fromkeys(("unknown_token", "unknown_batch"), _Code.NOT_FOUND),
    **dict.fromkeys(("request_id_reused", "token_exists"), _Code.ALREADY_EXISTS),
    "internal_error": _Code.INTERNAL,
    **dict.fromkeys(("database_unavailable", "server_unavailable"), _Code.UNAVAILABLE),
    **dict.fromkeys(("too_large", "overloaded", "disk_full"), _Code.RESOURCE_EXHAUSTED),
    **dict.fromkeys(
        ("unknown_flow", "unknown_run", "unknown_step", "unknown_result", "unknown_link"),
        _Code.NOT_FOUND,
    ),
    **dict.fromkeys(
        (
            *("run_ended", "not_resumable", "not_replayable", "already_replayed"),
            *(
                "missing_key",
                "newer_data",
                "version_conflict",
                "unsafe_resume",
                "stale_working_copy",
            ),
            *("not_waiting", "not_undecided", "undecided_outcome", "damaged_record"),
        ),
        _Code.FAILED_PRECONDITION,
    ),
}
# Some clients drop a status above 8 KiB. This is before base64, and the message comes on top.
_MOST_DETAIL_BYTES = 4500
_MOST_TEXT = 500


def status_of(refused: Refused) -> tuple[grpc.StatusCode, str, tuple[tuple[str, bytes], ...]]:
    """The code, the message and the trailing metadata."""
    code, message, details = details_of(refused)
    status = status_pb2.Status(code=code.value[0], message=message)
    for detail in details:
        status.details.add().Pack(detail)
    return code, message, (("grpc-status-details-bin", status.SerializeToString()),)


def details_of(refused: Refused) -> tuple[grpc.StatusCode, str, list[Message]]:
    first, others = refused.problems[0], len(refused.problems) - 1
    code = _CODES.get(first.code, _Code.INVALID_ARGUMENT)
    if isinstance(refused, Unmet):
        code = _Code.FAILED_PRECONDITION
    message = _short(f"{first.code}: {first.message}") + (f" (and {others:,} more)" * (others > 0))

    listed, violations = flow_pb2.Problems(), error_details_pb2.BadRequest()
    for problem in refused.problems:
        listed.problems.append(problem_message(problem))
        if len(violations.field_violations) < 3:
            violations.field_violations.add(
                field=_short(_place(problem)), description=_short(problem.message)
            )
        if listed.ByteSize() + violations.ByteSize() > _MOST_DETAIL_BYTES:
            break
    listed.omitted = len(refused.problems) - len(listed.problems)
    return code, message, [listed, violations] if code is _Code.INVALID_ARGUMENT else [listed]


def problem_message(problem: Problem) -> flow_pb2.Problem:
    fields = {key: value for key, value in asdict(problem).items() if value}
    fields = {key: value for key, value in fields.items() if key not in ("field", "pointer")}
    line = fields.pop("line", 0)
    return flow_pb2.Problem(line=line, **{key: _short(text) for key, text in fields.items()})


def _place(problem: Problem) -> str:
    if problem.field:
        return problem.field
    if problem.code == "invalid_input":
        return "inputs_json"
    return f"source, step {problem.step}" if problem.step else "source"


def _short(text: str) -> str:
    raw = data.printable(text).encode()
    return raw[:_MOST_TEXT].decode(errors="ignore") + ("…" if len(raw) > _MOST_TEXT else "")
