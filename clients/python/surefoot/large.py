"""Lists that the server keeps in pages. They are read as needed, while the client is open."""

from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import TypeAlias

from surefoot.records import Json

# The items, and the token of the next page if there is one.
Page: TypeAlias = tuple[list[Json], str]


class LargeList(Sequence[Json]):
    """A read-only list that holds one page in memory."""

    def __init__(self, id: str, length: int, read_page: Callable[[str, str], Page]) -> None:
        self.id = id
        self._length = length
        self._read_page = read_page
        # The first index and the token of each page found so far.
        self._starts = [(0, "")]
        self._loaded: tuple[int, list[Json]] = (0, [])

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Json]:
        token = ""
        while True:
            items, token = self._read_page(self.id, token)
            yield from items
            if not token:
                return

    def __getitem__(self, index: int | slice) -> Json:
        chosen = range(self._length)[index]
        return self._item(chosen) if isinstance(chosen, int) else list(map(self._item, chosen))

    def __repr__(self) -> str:
        return f"<LargeList of {self._length:,} items>"

    def _item(self, index: int) -> Json:
        start, items = self._loaded
        if start <= index < start + len(items):
            return items[index - start]
        number = bisect_right(self._starts, index, key=lambda page: page[0]) - 1
        start, token = self._starts[number]
        while True:
            items, token = self._read_page(self.id, token)
            end = start + len(items)
            if token and end > self._starts[-1][0]:
                self._starts.append((end, token))
            if index < end or not token:
                self._loaded = start, items
                return items[index - start]
            start = end


class AsyncLargeList:
    """A list to read with `async for`. Its length is known without reading."""

    def __init__(
        self, id: str, length: int, read_page: Callable[[str, str], Awaitable[Page]]
    ) -> None:
        self.id = id
        self._length = length
        self._read_page = read_page

    def __len__(self) -> int:
        return self._length

    async def __aiter__(self) -> AsyncIterator[Json]:
        token = ""
        while True:
            items, token = await self._read_page(self.id, token)
            for item in items:
                yield item
            if not token:
                return

    def __repr__(self) -> str:
        return f"<AsyncLargeList of {self._length:,} items>"
