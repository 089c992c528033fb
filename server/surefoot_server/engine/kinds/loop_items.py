"""What a loop goes over. Only one page of a long list is in memory at a time."""

from surefoot_server import data
from surefoot_server.data import Json, LargeList
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.state import INLINE_BYTES, ITEM_SHOWN, LoopState, paged_list
from surefoot_server.engine.walk import StepContext, new_id
from surefoot_server.expressions import UNSET
from surefoot_server.flows.model import Loop

_SQL_KEYS = {"rows", "columns", "row_count"}


class Items:
    """A list, large or not, to be read in rising order."""

    def __init__(self, state: RunState, source: list[Json] | range | LargeList) -> None:
        self._state = state
        self._source = source
        self._page: list[Json] = []
        self._page_start = 0
        self.length = source.length if isinstance(source, LargeList) else len(source)

    def from_the_start(self) -> "Items":
        return Items(self._state, self._source)

    async def get(self, index: int) -> Json:
        if not isinstance(self._source, LargeList):
            return self._source[index]
        if index >= self._page_start + len(self._page):
            self._page, self._page_start = await self._state.items(self._source, index), index
        return self._page[index - self._page_start]


async def open_loop(context: StepContext, loop: Loop) -> tuple[Items, LoopState]:
    """Works out the items, and on the first walk gives the step its state."""
    record, state = context.record, context.state
    if record.loop and record.loop.items:
        assert record.loop.total is not None
        return Items(state, paged_list(record.loop.items, record.loop.total)), record.loop

    source = await _source(context, loop)
    if record.layers.earlier_loop:
        await _check_unchanged(context, Items(state, source))
        record.layers.earlier_loop = ""
    name = await _page_out(context, source) if isinstance(source, list) else ""
    length = Items(state, source).length
    progress = record.state(LoopState)
    progress.id, progress.items, progress.at_once = progress.id or new_id(), name, loop.at_once
    progress.total = None if loop.mode == "while" else length
    return Items(state, paged_list(name, length) if name else source), progress


async def item_at(context: StepContext, loop: Loop, index: int) -> Json:
    items = Items(context.state, await _source(context, loop))
    if index >= items.length:
        message = f"the loop has {items.length:,} items, and so none with the index {index}"
        raise context.failure("unknown_step", message)
    return await items.get(index)


def shown_item(state: RunState, item: Json) -> str:
    return state.secrets.masker.json(data.sketch(item))


async def _check_unchanged(context: StepContext, items: Items) -> None:
    """Iterations are matched by index, so with other items one would be skipped or done twice.

    The item of one that did not finish may have been mended, but not have moved.
    """
    state, replaced = context.state, {}

    def changed(index: int) -> Exception:
        message = f"item {index} is no longer the one that its iteration had. Resume with --from "
        message += f"{context.record.path} to begin the loop again, or --forget it to go on anyway"
        return context.failure("items_changed", message)

    async for old in state.iterations(context.record.layers.earlier_loop):
        index, text = old.index, old.item[:ITEM_SHOWN]
        new = shown_item(state, await items.get(index)) if index < items.length else ""
        if new[:ITEM_SHOWN] != text and old.status in ("ok", "cached"):
            raise changed(index)
        if new[:ITEM_SHOWN] != text:
            replaced[text] = index
    again = items.from_the_start()
    for index in range(items.length if replaced else 0):
        if (text := shown_item(state, await again.get(index))[:ITEM_SHOWN]) in replaced:
            raise changed(replaced[text])


async def _source(context: StepContext, loop: Loop) -> list[Json] | range | LargeList:
    if loop.items is None:
        return range(loop.max_iterations)
    items = await context.values.resolve(loop.items, "config")
    if isinstance(items, dict) and "rows" in items and items.keys() <= _SQL_KEYS:
        items = items["rows"]
    if not isinstance(items, list | LargeList):
        found = "undefined" if items is UNSET else data.type_name(items)
        message = f"the loop's items must be a list, not {found}"
        if isinstance(items, dict) and "body" in items and "status" in items:
            message += ": what an `http` step fetched is in its output's `body`"
        raise context.failure("loop_items_not_list", message)
    return items


async def _page_out(context: StepContext, items: list[Json]) -> str:
    """Stores a copy of items that are too much to keep in memory, and gives its name."""
    if not context.state.has_stored_values:
        return ""
    try:
        size = len(data.dump(items))
    except data.TooLarge:  # They are large lists themselves, which take no memory.
        return ""
    if size <= INLINE_BYTES:
        return ""
    await context.wait_for_room(size)
    name, per_page = new_id(), max(1, len(items) * INLINE_BYTES // size)
    for start in range(0, len(items), per_page):
        page = items[start : start + per_page]
        context.state.save_page(name, start, len(page), data.dump(page))
    await context.state.commit()
    return name
