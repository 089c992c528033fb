"""The parent's record of the large values that one worker keeps, so that each is sent only once.

Values are never mutated, so one is known by its identity.
"""

from collections import Counter, deque
from itertools import count
from typing import NamedTuple

from surefoot_server.data import Json
from surefoot_server.expressions.protocol import Kept, Request, encode
from surefoot_server.expressions.transfer import SMALL, measure

MOST_VALUES = 64
MOST_BYTES = 16 * 2**20
# An object such as `{output: …}` is often made anew around a value that stays the same.
_WRAPPER_KEYS = 32
_WRAPPER_DEPTH = 4


class _Entry(NamedTuple):
    number: int
    value: Json  # Holding it keeps its `id` from being used again.
    size: int


class KeptValues:
    def __init__(self) -> None:
        # By `id` and occurrence: a value that is read twice must be two objects, as when it is sent
        # whole. The least recently used come first.
        self._entries: dict[tuple[int, int], _Entry] = {}
        # Most values are read only once, so one is kept when it is met again.
        self._met: deque[int] = deque(maxlen=4 * MOST_VALUES)
        self._numbers = count()

    def shorten(self, request: Request) -> Request:
        """The request with stand-ins for large values. The worker has to get it, or be ended."""
        keep: dict[int, bytes] = {}
        use: list[int] = []
        occurrences = Counter[int]()

        def replaced(value: Json, depth: int) -> Json:
            if type(value) not in (dict, list, str) or measure([value], SMALL)[0] <= SMALL:
                return value
            if type(value) is dict and len(value) <= _WRAPPER_KEYS and depth < _WRAPPER_DEPTH:
                return {key: replaced(item, depth + 1) for key, item in value.items()}
            occurrences[id(value)] += 1
            key = id(value), occurrences[id(value)]
            if (entry := self._entries.pop(key, None)) is None:
                if id(value) not in self._met:
                    self._met.append(id(value))
                    return value
                pickled = encode(value)
                entry = _Entry(next(self._numbers), value, len(pickled))
                keep[entry.number] = pickled
            self._entries[key] = entry
            use.append(entry.number)
            return Kept(entry.number)

        names = {name: replaced(value, 0) for name, value in request.names.items()}
        drop = self._make_room(len(use)) if keep else []
        return request._replace(names=names, keep=keep, use=use, drop=drop)

    def _make_room(self, in_use: int) -> list[int]:
        dropped, size = [], sum(entry.size for entry in self._entries.values())
        while len(self._entries) > in_use and (
            len(self._entries) > MOST_VALUES or size > MOST_BYTES
        ):
            entry = self._entries.pop(next(iter(self._entries)))
            dropped.append(entry.number)
            size -= entry.size
        return dropped
