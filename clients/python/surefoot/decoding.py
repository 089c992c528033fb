"""Turns the API's messages into records, and its statuses into exceptions."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from datetime import UTC
from typing import Any

import grpc
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from surefoot import errors, records, values
from surefoot.records import Problem
from surefoot.v1 import flow_pb2

# By the name of the message.
RECORDS: dict[str, type[Any]] = {
    "WatchRunResponse": records.Update,
    **{name: kind for name, kind in vars(records).items() if is_dataclass(kind)},  # type: ignore[misc]
}
_FIELDS = {name: {field.name for field in fields(kind)} for name, kind in RECORDS.items()}

_EXCEPTIONS = {
    grpc.StatusCode.INVALID_ARGUMENT: errors.InvalidRequest,
    grpc.StatusCode.NOT_FOUND: errors.NotFound,
    grpc.StatusCode.FAILED_PRECONDITION: errors.Conflict,
    grpc.StatusCode.ALREADY_EXISTS: errors.Conflict,
    grpc.StatusCode.UNAUTHENTICATED: errors.Unauthenticated,
    grpc.StatusCode.PERMISSION_DENIED: errors.Forbidden,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.LimitReached,
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.TimedOut,
}
# In place of gRPC's own text.
_MESSAGES = {
    grpc.StatusCode.DEADLINE_EXCEEDED: "the timeout ran out, and the run goes on",
    grpc.StatusCode.UNIMPLEMENTED: "what listens there is not a Surefoot orchestrator",
}


def record(message: Message, open_large: values.OpenLarge) -> Any:
    """The record of the same name as `message`."""
    kind = message.DESCRIPTOR.name
    found: dict[str, Any] = {}
    for field, value in message.ListFields():
        name = field.name.removesuffix("_json")
        if name not in _FIELDS[kind]:
            continue
        if name != field.name:
            large_ids = set(getattr(message, "large_results", ()))
            found[name] = values.load(value, large_ids, open_large)
        elif field.message_type and field.message_type.GetOptions().map_entry:
            found[name] = dict(value)
        elif field.is_repeated:
            found[name] = tuple(_plain(item, open_large) for item in value)
        else:
            found[name] = _plain(value, open_large)
    if kind == "Input":
        found["required"] = "default" not in found  # A default of null is still a default.
    return RECORDS[kind](**found)


def _plain(value: object, open_large: values.OpenLarge) -> object:
    if isinstance(value, Timestamp):
        return value.ToDatetime(UTC)
    return record(value, open_large) if isinstance(value, Message) else value


def exception(error: grpc.RpcError) -> errors.SurefootError:
    """The exception for a failed call, with the problems that the server listed."""
    problems = list(_problems(error))
    if not problems:
        message = _MESSAGES.get(error.code(), error.details() or "")
        problems = [Problem(code=error.code().name.lower(), message=message)]
    return _EXCEPTIONS.get(error.code(), errors.SurefootError)(*problems)


def _problems(error: grpc.RpcError) -> Iterator[Problem]:
    from google.rpc.status_pb2 import Status

    # grpc_status.from_call does not take the error of an async call.
    metadata: dict[str, Any] = dict(iter(error.trailing_metadata() or ()))  # type: ignore[arg-type]
    listed = flow_pb2.Problems()
    for detail in Status.FromString(metadata.get("grpc-status-details-bin", b"")).details:
        detail.Unpack(listed)
    for problem in listed.problems:
        yield Problem(**{field.name: value for field, value in problem.ListFields()})
    if listed.omitted:
        message = f"and {listed.omitted:,} more, which `surefoot validate` lists"
        yield Problem(code="more_problems", message=message)
