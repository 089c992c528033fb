"""Reading several indexes of run ids side by side, newest first, a bounded part at a time.

A database's statistics cannot tell which index is the rarest in the stretch of time that a search
has come to. So each round measures that on a sample of every index.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from surefoot_server.store.database import Reader

_SAMPLE = 128
# How many entries one round may read. On SQLite nothing else runs meanwhile.
_MOST_ENTRIES = 16_000
# Checking one run's row costs about as much as passing this many entries of an index.
_ENTRIES_PER_ROW = 32


class Range(NamedTuple):
    """The part of an index that has the ids which meet a condition."""

    condition: str
    values: Sequence[object] = ()
    table: str = "runs"
    column: str = "id"

    @property
    def test(self) -> str:
        """The same as a condition on a row of `runs`."""
        if self.table == "runs":
            return self.condition
        match = f"{self.table}.{self.column} = runs.id"
        # For EXISTS, PostgreSQL may choose to read the whole range into a hash table.
        return f"(SELECT 1 FROM {self.table} WHERE {self.condition} AND {match} LIMIT 1) = 1"

    @property
    def query(self) -> str:
        """Takes `values`, the lowest id, and the id after the highest."""
        bounds = f"{self.column} >= ? AND {self.column} < ?"
        return f"SELECT {self.column} AS id FROM {self.table} WHERE {self.condition} AND {bounds}"


# The ids that are in any of these.
Source: TypeAlias = list[Range]


class Scan:
    def __init__(self, reader: Reader, sources: list[Source], lowest: str) -> None:
        self._reader = reader
        self._sources = sources
        self._lowest = lowest

    async def common_ids(self, before: str, count: int, width: int) -> tuple[list[str], str]:
        """Up to `count` ids that are in the `width` rarest sources, and the id to go on after.

        That is empty at the end.
        """
        if not all(self._sources):
            return [], ""
        rarest = (await self._by_density(before))[:width]
        chosen = [it for it in rarest if sum(it[1]) <= sum(rarest[0][1]) * _ENTRIES_PER_ROW]
        sources = [source for source, _ in chosen]
        densities = [density for _, some in chosen for density in some]
        entries = _MOST_ENTRIES if chosen[1:] else count
        # Each range gets its share, so that all of them end at about the same time.
        shares = [max(int(entries * it / (sum(densities) or 1)), _SAMPLE) for it in densities]
        floor = max(await self._ends(sources, shares, before))
        unions = (" UNION ALL ".join(each.query for each in source) for source in sources)
        query = " INTERSECT ".join(f"SELECT id FROM ({union}) AS ids" for union in unions)
        bounds = floor or self._lowest, before
        values = [it for source in sources for each in source for it in (*each.values, *bounds)]
        rows = await self._reader.fetch(f"{query} ORDER BY id DESC LIMIT {count}", *values)
        ids = [id for (id,) in rows]
        return ids, ids[-1] if len(ids) == count else floor

    async def _by_density(self, before: str) -> list[tuple[Source, list[float]]]:
        """Rarest first, each with how close together the next ids of its ranges lie."""
        if len(self._sources) == 1:
            return [(source, [1.0] * len(source)) for source in self._sources]
        samples = [_SAMPLE] * sum(map(len, self._sources))
        ends = await self._ends(self._sources, samples, before)
        start = _position(before if before != "~" else max(ends))
        densities = (1 / (start - _position(end) + 1) if end else 0.0 for end in ends)
        measured = [(source, [next(densities) for _ in source]) for source in self._sources]
        return sorted(measured, key=lambda it: sum(it[1]))

    async def _ends(self, sources: list[Source], counts: list[int], before: str) -> list[str]:
        """For each range, the id that many entries on. It is empty if the range ends sooner."""
        ranges = [each for source in sources for each in source]
        query = ", ".join(f"({each.query} ORDER BY id DESC LIMIT 1 OFFSET ?)" for each in ranges)
        values = [
            value
            for each, count in zip(ranges, counts, strict=True)
            for value in (*each.values, self._lowest, before, count)
        ]
        return [end or "" for end in (await self._reader.fetch(f"SELECT {query}", *values))[0]]


def _position(id: str) -> int:
    """Its time, to a fraction of a millisecond."""
    return int(id[:14].ljust(14, "0"), 16)
