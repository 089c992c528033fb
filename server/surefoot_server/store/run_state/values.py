"""Values and lists that are too large to be part of a record."""

from contextlib import suppress

from surefoot_server.data import Json, LargeList
from surefoot_server.engine.ports import Damaged
from surefoot_server.engine.state import Error, StoredValue
from surefoot_server.store import lists, shown_inputs
from surefoot_server.store.codec import UNREADABLE, read_value
from surefoot_server.store.rows import Write
from surefoot_server.store.run_state.records import Records


class LargeValues(Records):
    def save_page(self, name: str, start: int, count: int, items_json: str) -> None:
        self._bytes += len(items_json)
        self._write(self._rows().page(name, start, count, items_json))

    async def items(self, large: LargeList, start: int) -> list[Json]:
        page = await lists.read_page(
            self._database, large.id, start, lambda text, sealed: self._reveal([text], sealed)[0]
        )
        if page is None:
            raise Damaged(Error("damaged_record", "a page of a large result is missing"))
        items: list[Json] = read_value(page.items_json, page.large)
        return items[start - page.start :]

    def store_value(self, value: Json) -> StoredValue:
        return self._store(*self._rows().stored_value(value))

    def store_json(self, text: str) -> StoredValue:
        return self._store(*self._rows().stored_json(text))

    def store_shown(self, masked: str) -> str:
        shown, parts = shown_inputs.split(self.root.id, masked)
        for name, part in parts.items():
            self._bytes += len(part)
            self._write(self._rows().shown_part(name, part))
        return shown

    async def load(self, value: Json) -> Json:
        if type(value) is not StoredValue:
            return value
        cache = self._shared.values
        if (entry := cache.get(value.id)) is None:
            await self.commit()
            query = "SELECT large, value, sealed FROM stored_values WHERE id = ?"
            found = await self._database.fetch(query, value.id)
            try:
                ((large, text, sealed),) = found
                secrets, (text,) = self._unseal([text], sealed)
                entry = read_value(text, large), value.length, secrets
            except UNREADABLE:
                raise Damaged(Error("damaged_record", "a large value cannot be read")) from None
            if not self.missing_key:
                with suppress(ValueError):  # It is larger than the whole cache.
                    cache[value.id] = entry
        self.secrets.also_mask(entry[2])
        return entry[0]

    def has_room_for(self, size: int) -> bool:
        return self._database.has_room_for(size + self._bytes)

    def _store(self, stored: StoredValue, write: Write) -> StoredValue:
        self.has_stored_values = True
        self._bytes += stored.length
        self._write(write)
        return stored
