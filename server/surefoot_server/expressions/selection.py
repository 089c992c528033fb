"""Picks out the data that an expression reads, so that a worker is sent nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce

from surefoot_server.data import Json
from surefoot_server.expressions.lookup import NEEDS_JAVASCRIPT, is_key, loaded, member
from surefoot_server.expressions.protocol import Unreadable
from surefoot_server.expressions.values import Path, Route


class Selection:
    """`names` holds what the routes lead to.

    A list or string of which only parts are read is stood in for by an object with those parts.
    A lookup that raises is kept in `faults` and counts only if JavaScript reaches it, so
    `live ? secrets.A : secrets.B` needs just one of the two.
    """

    def __init__(self, routes: Iterable[Route], names: Mapping[str, Json]) -> None:
        self._available = names
        self.faults: list[Exception] = []
        self.names: dict[str, Json] = {}
        for name, rests in self._group(routes).items():
            try:
                value = names[str(name)]
            except KeyError:
                continue
            self.names[str(name)] = self._select(value, rests)

    def _select(self, value: Json, routes: list[Route]) -> Json:
        if not all(routes):
            return loaded(value)
        parts = {}
        for key, rests in self._group(routes).items():
            try:
                part = NEEDS_JAVASCRIPT if key is None else member(value, key)
                if part is not NEEDS_JAVASCRIPT:
                    part = self._select(part, rests)
            except Exception as fault:
                part = Unreadable(len(self.faults))
                self.faults.append(fault)
            if part is NEEDS_JAVASCRIPT:
                return loaded(value)
            parts[str(key)] = part
        return parts

    def _group(self, routes: Iterable[Route]) -> dict[str | int | None, list[Route]]:
        """The rest of each route by its first key, or by None if only JavaScript can tell it."""
        groups: dict[str | int | None, list[Route]] = defaultdict(list)
        spellings: dict[str, str | int] = {}  # a[0] and a["0"] are the same member
        for route in routes:
            key = self._key_at(route[0]) if isinstance(route[0], tuple) else route[0]
            groups[None if key is None else spellings.setdefault(str(key), key)].append(route[1:])
        return groups

    def _key_at(self, path: Path) -> str | int | None:
        try:
            value: Json = reduce(member, path, self._available)
        except Exception:
            return None  # The path is also a route of its own, which reports the fault.
        return value if is_key(value) else None
