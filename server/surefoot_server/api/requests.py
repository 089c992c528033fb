"""What is kept of a request that changes something: its key, and its entry in the audit trail."""

import hashlib
import json
import time
from contextvars import ContextVar
from copy import copy
from typing import Any

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from surefoot_server import data
from surefoot_server.api import fields
from surefoot_server.api.authentication import CALLER, named_token
from surefoot_server.api.rules import RULES
from surefoot_server.data import Json
from surefoot_server.engine.state import AuditEntry, RequestKey
from surefoot_server.secrets import Secrets

# Those to mask in what the current call writes down.
SECRETS: ContextVar[Secrets] = ContextVar("secrets")

_MOST_REQUEST_ID = 256
# The entry has these as its subject, or they are stored with the run or the flow.
_NOT_AUDITED = frozenset(
    {
        *("flow", "run_id", "request_id", "wait", "link"),
        *(
            "inputs_json",
            "vars_json",
            "data_json",
            "output_json",
            "source",
            "source_bytes",
            "files",
        ),
    }
)
_MOST_AUDITED_TEXT = 1000


def request_keys(request: Any) -> list[RequestKey]:
    """What a request is known by. One without a `request_id` is never known again.

    Its JSON fields must have been checked.
    """
    entry, name = audit_entry(request), named_token()
    request_id = fields.text(request, "request_id", _MOST_REQUEST_ID)
    if not request_id:
        return [RequestKey("", audit=entry)]
    digest = hashlib.blake2b(request.DESCRIPTOR.name.encode(), digest_size=12)
    plain = copy(request)
    for field, written in request.ListFields():
        if field.name.endswith("_json") and isinstance(written, str):
            setattr(plain, field.name, _in_one_form(written))
    digest.update(plain.SerializeToString(deterministic=True))
    # Each token has ids of its own, so that none gets another's answer.
    space = f"api:{name}" if name else "api"
    return [RequestKey(f"{space} {request_id}", digest.hexdigest(), entry)]


def audit_entry(request: Any) -> AuditEntry | None:
    if not (action := RULES[request.DESCRIPTOR.name.removesuffix("Request")].action):
        return None
    return AuditEntry(
        round(time.time(), 3), CALLER.get().token.name, action, details=_asked(request)
    )


def _asked(request: Message) -> dict[str, Json]:
    asked = {
        field.name: _plain(sorted(value) if field.name == "outputs" else value)
        for field, value in request.ListFields()
        if field.name not in _NOT_AUDITED
    }
    # Which version that was is known only to each run, whose own entry has the number.
    return asked | {"version": "latest"} if asked.get("version") == 0 else asked


def _plain(value: Any) -> Json:
    if isinstance(value, str):
        return SECRETS.get().mask_text(value)[:_MOST_AUDITED_TEXT]
    if isinstance(value, int | float):
        return value
    if isinstance(value, Message):
        return value.ToJsonString() if isinstance(value, Timestamp) else _asked(value)
    if hasattr(value, "items"):
        return {_plain(key): _plain(member) for key, member in value.items()}
    return [_plain(item) for item in value]


def _in_one_form(written: str) -> str:
    """A caller that has restarted may write the same values with other spacing or key order."""
    return json.dumps(data.parse(written), sort_keys=True)
