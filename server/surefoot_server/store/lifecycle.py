"""Pausing and retiring flows. These hold for a name, whichever version is the latest."""

from collections.abc import Sequence

from surefoot_server.engine.ports import Clock
from surefoot_server.engine.state import RequestKey, pause_key
from surefoot_server.problems import Problem, Unmet
from surefoot_server.store import audit, permits
from surefoot_server.store.catalog import Catalog, read_status
from surefoot_server.store.database import Transaction
from surefoot_server.store.requests import Receipt
from surefoot_server.store.writer import Writer


class Lifecycle:
    def __init__(self, catalog: Catalog, writer: Writer, clock: Clock) -> None:
        self._catalog = catalog
        self._writer = writer
        self._clock = clock

    async def pause(self, name: str, keys: Sequence[RequestKey] = ()) -> None:
        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("flows")
            transaction.execute("INSERT INTO paused_flows VALUES (?) ON CONFLICT DO NOTHING", name)
            return Receipt()

        audit.describe(keys, name)
        await self._writer.request(work, keys)

    async def unpause(self, name: str, keys: Sequence[RequestKey] = ()) -> None:
        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("flows")
            if (await read_status(transaction, name)).paused:
                transaction.execute("DELETE FROM paused_flows WHERE name = ?", name)
                # A time that passed while no server ran would otherwise be made up.
                statement = """
                    UPDATE schedules SET done_until = ?, next_due = 0
                    WHERE flow = ? AND done_until < ?"""
                transaction.execute(statement, now := self._clock.now(), name, now)
                transaction.notify("schedules")
                await permits.dismiss(transaction, pause_key(name))
            return Receipt()

        audit.describe(keys, name)
        await self._writer.request(work, keys)

    async def retire(self, name: str, keys: Sequence[RequestKey] = ()) -> None:
        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("flows")
            for flow in await self._catalog.mentioning(name, transaction):
                if flow.name != name and name in flow.subflows():
                    message = f"flow '{name}' cannot be retired while flow '{flow.name}' calls it"
                    hint = "Publish that flow without the call, or retire it first."
                    raise Unmet(Problem("flow_in_use", message, hint))
            transaction.execute("INSERT INTO retired_flows VALUES (?) ON CONFLICT DO NOTHING", name)
            for triggers in ("webhooks", "schedules"):
                transaction.execute(f"DELETE FROM {triggers} WHERE flow = ?", name)
            return Receipt()

        await self._catalog.mentioning(name)  # Compiles them before the database is locked.
        audit.describe(keys, name)
        await self._writer.request(work, keys)
