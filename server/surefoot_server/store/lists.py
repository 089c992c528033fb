"""Reading large lists: the pages that were saved, or the outputs of a loop's iterations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from surefoot_server.store.database import Reader

# Given a column and its row's `sealed`, it gives the text to use.
Reveal: TypeAlias = Callable[[str, str | None], str]

_PAGE_BYTES = 2**20
_PAGE_ITEMS = 10_000


@dataclass(frozen=True, slots=True)
class Page:
    start: int
    count: int
    items_json: str
    # The large lists that the items refer to in turn.
    large: str
    is_last: bool
    has_secret: bool


async def read_page(reader: Reader, list_id: str, index: int, reveal: Reveal) -> Page | None:
    """The page that holds the item at `index`. None if there is no such list or item."""
    match list_id.split("-"):
        case [kind, name, length] if length.isascii() and length.isdecimal() and len(length) < 19:
            if read := {"rows": _saved_page, "loop": _outputs}.get(kind):
                return await read(reader, name, index, int(length), reveal)
    return None


async def _saved_page(
    reader: Reader, name: str, index: int, length: int, reveal: Reveal
) -> Page | None:
    query = """
        SELECT start, count, items, sealed FROM pages WHERE list = ? AND start <= ?
        ORDER BY start DESC LIMIT 1"""
    for start, count, items, sealed in await reader.fetch(query, name, index):
        if index < start + count:
            is_last = start + count >= length
            return Page(start, count, reveal(items, sealed), "", is_last, bool(sealed))
    return None


async def _outputs(
    reader: Reader, loop: str, index: int, length: int, reveal: Reveal
) -> Page | None:
    """Reads few rows at first, and more at once as they turn out to be small."""
    query = """
        SELECT large, output, sealed FROM iterations WHERE loop = ? AND number >= ? AND number < ?
        ORDER BY number"""
    outputs: list[str] = []
    large_ids, size, at_once, has_secret = [], 0, 1, False
    end = min(length, index + _PAGE_ITEMS)
    while size < _PAGE_BYTES and (start := index + len(outputs)) < end:
        rows = await reader.fetch(query, loop, start, min(end, start + at_once))
        if not rows:
            break
        for large, output, sealed in rows:
            outputs.append(reveal(output, sealed))
            large_ids += large.split()
            has_secret |= bool(sealed)
            if (size := size + len(output)) >= _PAGE_BYTES:
                break
        at_once = min(at_once * 16, 1 + (_PAGE_BYTES - size) * len(outputs) // size)
    if not outputs:
        return None
    items_json, is_last = f"[{','.join(outputs)}]", index + len(outputs) >= length
    return Page(index, len(outputs), items_json, " ".join(large_ids), is_last, has_secret)
