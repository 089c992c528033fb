"""What the sandbox and its workers say to each other. Each message starts with its length.

Requests are pickled. Replies come from where users' code runs, so they are only ever text.
"""

import io
import pickle
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from surefoot_server.data import Json

LENGTH = struct.Struct("!Q")
CPU_SECONDS = 1
MEMORY_BYTES = 256 * 2**20


class Request(NamedTuple):
    source: str
    names: dict[str, Json]
    now: float
    seed: str


class Reply(IntEnum):
    """A reply's first byte, which says what the rest is. runtime.js uses the same letters."""

    VALUE = ord("v")  # JSON
    UNDEFINED = ord("u")
    FAILED = ord("f")  # the reason, as a JSON string
    LARGE_LIST = ord("l")
    TOO_LARGE = ord("t")
    UNREADABLE = ord("r")  # the number of the Unreadable that was read


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands in for a member whose lookup raised."""

    number: int


def frame(message: bytes) -> bytes:
    return LENGTH.pack(len(message)) + message


def encode(request: Request) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(request)
    return buffer.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        # A lazy mapping would otherwise take along everything that it can reach.
        return (dict, (list(value.items()),)) if isinstance(value, Mapping) else NotImplemented
