"""What the sandbox and its workers say to each other. Each message starts with its length.

Requests are pickled. Replies come from where users' code runs, so they are only ever text.
"""

import io
import pickle
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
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
    # Whether it runs in the worker's shared context. Only that has kept values.
    shared: bool
    # By number: the values to keep from now on, pickled, those that `names` refers to, and
    # those that are kept no longer.
    keep: Mapping[int, bytes] = {}
    use: Sequence[int] = ()
    drop: Sequence[int] = ()


class Reply(StrEnum):
    """A reply's first letter, which says what the rest is. runtime.js uses the same letters."""

    VALUE = "v"  # JSON
    UNDEFINED = "u"
    FAILED = "f"  # the reason, as a JSON string
    LARGE_LIST = "l"
    TOO_LARGE = "t"
    UNREADABLE = "r"  # the number of the Unreadable that was read


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands in for a member whose lookup raised."""

    number: int


@dataclass(frozen=True, slots=True)
class Kept:
    """Stands in for a large value that the worker has."""

    number: int


def frame(message: bytes) -> bytes:
    return LENGTH.pack(len(message)) + message


def encode(message: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(message)
    return buffer.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        # A lazy mapping would otherwise take along everything that it can reach.
        return (dict, (list(value.items()),)) if isinstance(value, Mapping) else NotImplemented
