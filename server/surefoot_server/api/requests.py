"""Telling whether a request has been seen before."""

import hashlib
from typing import Any

from surefoot_server.api import fields
from surefoot_server.store.receipts import Receipt

_MOST_REQUEST_ID = 256


def blank_receipt(request: Any) -> list[Receipt]:
    """What a request is known by. One without a `request_id` is never known again."""
    request_id = fields.text(request, "request_id", _MOST_REQUEST_ID)
    if not request_id:
        return []
    digest = hashlib.blake2b(request.DESCRIPTOR.name.encode(), digest_size=12)
    digest.update(request.SerializeToString(deterministic=True))
    return [Receipt(f"api {request_id}", digest.hexdigest())]
