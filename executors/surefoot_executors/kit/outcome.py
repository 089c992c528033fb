"""Turns what `run` returned or raised into the messages of the contract."""

from dataclasses import dataclass

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.failure import Failure
from surefoot_executors.kit.rows import LARGE_BYTES, Rows
from surefoot_executors.kit.values import (
    UnusableOutput,
    byte_length,
    check_size,
    printable,
    to_json,
)

_MAX_MESSAGE_CHARS = 2**16
_MAX_RETRY_AFTER = 10**9  # Seconds: decades, and well inside what a Duration holds.
_EFFECTS = {"none": pb.EFFECT_NONE, "possible": pb.EFFECT_POSSIBLE}


@dataclass(frozen=True, slots=True)
class Encoded:
    """An output that is JSON already."""

    json: str


def success(output: object) -> tuple[pb.ExecuteResponse, Rows | None]:
    """The response, and the list that it leaves to ReadPages, if any."""
    if isinstance(output, Encoded):
        return pb.ExecuteResponse(success=pb.Success(output_json=output.json)), None
    try:
        if isinstance(output, dict) and any(isinstance(value, Rows) for value in output.values()):
            return _success_with_rows(output)
        return pb.ExecuteResponse(success=pb.Success(output_json=to_json(output))), None
    except UnusableOutput as error:
        return unusable(error), None
    except Exception as error:  # The work is done, so this must not look like its failure.
        message = f"reading the output raised {type(error).__name__}: {error}"
        return unusable(UnusableOutput("invalid_output", message)), None


def _success_with_rows(output: dict[str, object]) -> tuple[pb.ExecuteResponse, Rows | None]:
    paged_key, paged = "", None
    members = []
    for key, value in output.items():
        if not isinstance(value, Rows):
            members.append(to_json({key: value})[1:-1])
        elif value.size > LARGE_BYTES and key and paged is None:
            paged_key, paged = key, value
        else:
            check_size(value.size)
            members.append(f"{to_json(str(key))}:{value.json()}")
    text = f"{{{','.join(members)}}}"
    check_size(byte_length(text))
    return pb.ExecuteResponse(success=pb.Success(output_json=text, paged_key=paged_key)), paged


def unusable(error: UnusableOutput) -> pb.ExecuteResponse:
    reason = pb.Failure(code=_text(error.code), message=_text(error.message))
    return pb.ExecuteResponse(success=pb.Success(unusable_output=reason))


def failure(error: Failure) -> pb.ExecuteResponse:
    message = pb.Failure(
        code=_text(error.code),
        message=_text(error.message),
        details_json=_details(error),
        retryable=bool(error.retryable),
        effect=_EFFECTS.get(error.effect, pb.EFFECT_UNKNOWN),
    )
    if error.retry_after is not None and error.retry_after >= 0:
        message.retry_after.FromNanoseconds(int(min(error.retry_after, _MAX_RETRY_AFTER) * 1e9))
    return pb.ExecuteResponse(failure=message)


def _details(error: Failure) -> str:
    if error.details is None:
        return ""
    try:
        return to_json(dict(error.details))
    except UnusableOutput as problem:  # The failure matters more than its details.
        return to_json({"details_left_out": problem.message})


def _text(text: object) -> str:
    return printable(str(text)[:_MAX_MESSAGE_CHARS])
