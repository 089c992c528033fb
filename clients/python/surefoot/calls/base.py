"""What the groups of calls share."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from surefoot import decoding, values
from surefoot.records import (
    Run,
)


class CallGroup:
    def __init__(self, open_large: values.OpenLarge) -> None:
        self._open_large = open_large

    def record(self, message: Any) -> Any:
        """The record for a message of the API, such as a `Run`."""
        return decoding.record(message, self._open_large)

    def _run(self, answer: Any) -> Run:
        run: Run = self.record(answer.run)
        return run


def timestamp(time: datetime | None) -> Timestamp | None:
    """As everywhere in Python, a time with no zone is local."""
    if time is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(time if time.tzinfo else time.astimezone())
    return stamp


def texts(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def new_id() -> str:
    return os.urandom(16).hex()
