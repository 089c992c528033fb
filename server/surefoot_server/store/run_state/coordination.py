"""What runs share: the cache, queues, events, last successes and circuit breakers."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from surefoot_server.engine.state import (
    BreakerPolicy,
    CacheEntry,
    Claim,
    Permit,
    RunRecord,
    Standing,
)
from surefoot_server.secrets import MissingKey
from surefoot_server.store import breakers, events, permits, rates, rows, successes
from surefoot_server.store.codec import UNREADABLE, read_value
from surefoot_server.store.database import Transaction
from surefoot_server.store.run_state.records import RUN_QUERY, Records


class Coordination(Records):
    async def cache_entry(self, key: str) -> CacheEntry | None:
        query = "SELECT root, expires_at, folder, large, output, sealed FROM cache WHERE key = ?"
        for root, expires_at, folder, large, output, sealed in await self._database.fetch(
            query, key
        ):
            with suppress(MissingKey, *UNREADABLE):  # An entry that cannot be read is a miss.
                value = read_value(self._reveal([output], sealed, large)[0], large)
                return CacheEntry(key, root, expires_at, value, folder, bool(large))
        return None

    def save_cache_entry(self, entry: CacheEntry) -> None:
        self._write(self._rows().cache_entry(entry))

    def borrow(self, owner: str) -> None:
        statement = "INSERT INTO borrowed VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._write((statement, (owner, self.root.id)))

    async def acquire(self, claim: Claim, holder: str) -> Standing:
        return await self._ask(partial(permits.join, claim=claim, permit=self._permit(holder)))

    def release(self, key: str, holder: str) -> None:
        self._operate(partial(_release, key=key, permit=self._permit(holder)))

    async def acquire_rate(self, claim: Claim, holder: str, now: float) -> Standing:
        permit = self._permit(holder)
        return await self._ask(partial(rates.join, claim=claim, permit=permit, now=now))

    def count_start(self, key: str, holder: str, until: float) -> None:
        self._operate(partial(rates.count_start, key=key, permit=self._permit(holder), until=until))

    def pause_rate(self, key: str, until: float) -> None:
        self._operate(partial(rates.pause, key=key, until=until))

    async def await_event(self, key: str, holder: str, now: float) -> str | None:
        found = await self._ask(partial(events.join, key=key, permit=self._permit(holder), now=now))
        return str(self._reveal(found[:1], found[1])[0]) if found else None

    def take_event(self, key: str, holder: str) -> None:
        self._operate(partial(events.take, key=key, permit=self._permit(holder)))

    async def last_success(self, run: RunRecord) -> RunRecord | None:
        await self.commit()
        run_id = await successes.find(self._database, run)
        for *row, large, state, output, sealed in await self._database.fetch(
            RUN_QUERY.format("", "id = ?"), run_id or ""
        ):
            state, output = self._reveal((state, output), sealed, large)
            return rows.read_run(row, state, output, large)
        return None

    def note_success(self, run: RunRecord) -> None:
        self._write(successes.note(run))

    def release_all(self, but: Collection[str]) -> None:
        self._operate(partial(release_all, root=self.root.id, but=but))

    def dismiss(self, key: str) -> None:
        self._operate(partial(permits.dismiss, key=key))

    def count_outcome(self, run: RunRecord, policy: BreakerPolicy) -> None:
        assert run.ended_at is not None
        if run.status == "failed":
            count = partial(breakers.count_failure, flow=run.flow, policy=policy, time=run.ended_at)
            self._operate(count)
        else:
            self._operate(partial(breakers.close, flow=run.flow))

    def _permit(self, holder: str) -> Permit:
        return Permit(self.root.id, holder)


async def release_all(transaction: Transaction, root: str, but: Collection[str] = ()) -> None:
    for holder, key in await transaction.fetch(
        "SELECT holder, key FROM permits WHERE root = ?", root
    ):
        if holder not in but:
            await _release(transaction, key, Permit(root, holder))


async def _release(transaction: Transaction, key: str, permit: Permit) -> None:
    by_kind = {"event": events.release, "rate": rates.release}
    await by_kind.get(key.partition(" ")[0], permits.release)(transaction, key, permit)
