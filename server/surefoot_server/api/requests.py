"""Telling whether a request has been seen before."""

import hashlib
import json
from copy import copy
from typing import Any

from surefoot_server import data
from surefoot_server.api import fields
from surefoot_server.engine.state import RequestKey

_MOST_REQUEST_ID = 256


def request_keys(request: Any) -> list[RequestKey]:
    """What a request is known by. One without a `request_id` is never known again.

    Its JSON fields must have been checked.
    """
    request_id = fields.text(request, "request_id", _MOST_REQUEST_ID)
    if not request_id:
        return []
    digest = hashlib.blake2b(request.DESCRIPTOR.name.encode(), digest_size=12)
    plain = copy(request)
    for field, written in request.ListFields():
        if field.name.endswith("_json"):
            setattr(plain, field.name, _in_one_form(written))
    digest.update(plain.SerializeToString(deterministic=True))
    return [RequestKey(f"api {request_id}", digest.hexdigest())]


def _in_one_form(written: str) -> str:
    """A caller that has restarted may write the same values with other spacing or key order."""
    return json.dumps(data.parse(written), sort_keys=True)
