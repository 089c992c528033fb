"""Removing what is no longer wanted, a little in each commit."""

from surefoot_server.engine.ports import Clock, sleep
from surefoot_server.flows.durations import HOUR
from surefoot_server.store import drafts, events, rates, shown_inputs
from surefoot_server.store.database import Transaction, placeholders
from surefoot_server.store.store import SqlStore

_TIDY_EVERY = 600.0
_RUNS_AT_ONCE = 100
# A run that has just taken a cache entry may not have committed its claim on it yet.
_CACHE_MARGIN = 3600

_REMOVABLE = f"""
SELECT id FROM runs WHERE ended_at < ? AND parent = '' AND needs_person = 0
AND NOT EXISTS (SELECT 1 FROM steps WHERE needs = 'reconcile' AND root = runs.id)
AND NOT EXISTS (SELECT 1 FROM borrowed WHERE owner = runs.id)
AND NOT EXISTS (SELECT 1 FROM last_successes WHERE root = runs.id)
AND NOT EXISTS (SELECT 1 FROM cache WHERE root = runs.id AND large != '')
AND id NOT IN (SELECT root FROM inbox WHERE request != '')
ORDER BY ended_at LIMIT {_RUNS_AT_ONCE}
"""
_REMOVED = "root IN (SELECT root FROM removals)"
_OF_REMOVED_LOOPS = f"loop IN (SELECT loop FROM iterations WHERE number = 0 AND {_REMOVED})"
_IS_SHOWN_INPUT = f"substr(id, 1, {len(shown_inputs.PREFIX)}) = '{shown_inputs.PREFIX}'"
# The bulk of a removed run: the table, its key, which rows, and how many at once.
_BULK = (
    ("iterations", "loop, number", f"{_OF_REMOVED_LOOPS} AND number > 0", 20_000),
    ("iterations", "loop, number", f"number = 0 AND {_REMOVED}", 2000),
    ("steps", "root, path, tries", _REMOVED, 2000),
    ("undos", "root, path, tries", _REMOVED, 2000),
    ("logs", "root, change", _REMOVED, 2000),
    ("audit", "id", "run IN (SELECT root FROM removals)", 2000),
    ("pages", "list, start", _REMOVED, 20),
    ("stored_values", "id", f"{_REMOVED} AND {_IS_SHOWN_INPUT}", 200),
    ("stored_values", "id", _REMOVED, 5),
)


async def keep_tidy(store: SqlStore, clock: Clock, keep_for: float | None) -> None:
    """With no `keep_for`, it still finishes any removal that an earlier start began."""
    while True:
        await remove_expired(store, clock.now())
        await remove_runs(store, clock.now() - keep_for if keep_for else 0)
        if keep_for:
            await remove_old_requests(store, clock.now() - keep_for)
            await remove_drafts(store, clock.now() - keep_for)
        await sleep(clock, min(keep_for or _TIDY_EVERY, _TIDY_EVERY))


async def remove_expired(store: SqlStore, now: float) -> None:
    await _delete(store, "cache", "key", f"expires_at < {now - _CACHE_MARGIN}", 200)
    await _expire_rates(store, now - _CACHE_MARGIN)
    sent_before = now - events.KEPT_FOR
    # Later than a step could take it, so that none is removed as it is being handed over.
    await _delete(store, "events", "id", f"root = '' AND sent_at < {sent_before - HOUR}", 200)
    first, last = events.receipt_name(0), events.receipt_name(max(sent_before, 0))
    await _delete(store, "requests", "id", f"run >= '{first}' AND run < '{last}'", 2000)


async def remove_old_requests(store: SqlStore, cutoff: float) -> None:
    """What is on record of events and batches, which no one run takes with it."""
    actions = "'send', 'start_batch', 'stop_batch'"
    old_entries = f"run = '' AND action IN ({actions}) AND time < {cutoff}"
    await _delete(store, "audit", "id", old_entries, 2000)
    old = (
        f"created_at < {cutoff} AND NOT EXISTS (SELECT 1 FROM batch_runs WHERE batch = batches.id)"
    )
    of_old = f"run IN (SELECT 'batch ' || id FROM batches WHERE {old})"
    await _delete(store, "requests", "id", of_old, 2000)
    await _delete(store, "batches", "id", old, 200)


async def remove_drafts(store: SqlStore, cutoff: float) -> None:
    chosen = f"SELECT name, version FROM flows WHERE published_at < ? AND {drafts.UNUSED} LIMIT 20"

    async def remove(transaction: Transaction) -> None:
        transaction.lock("flows")
        transaction.execute(f"DELETE FROM flows WHERE (name, version) IN ({chosen})", cutoff)

    while await store.database.fetch(chosen, cutoff):
        await store.writer.run(remove)


async def remove_runs(store: SqlStore, cutoff: float) -> None:
    """Removes the runs that ended before `cutoff`, unless someone still needs them."""

    async def remove(transaction: Transaction) -> None:
        """In one commit a run is gone for everyone, so nobody can resume what is left of it."""
        transaction.lock("removals")
        roots = [root for (root,) in await transaction.fetch(_REMOVABLE, cutoff)]
        chosen = f"IN ({placeholders(roots)})"
        children = f"SELECT id FROM runs WHERE root {chosen} AND parent != ''"
        transaction.execute_many("INSERT INTO removals VALUES (?)", [(root,) for root in roots])
        for table in ("requests", "arguments", "labels", "runs"):
            column = "id" if table == "runs" else "run"
            transaction.execute(f"DELETE FROM {table} WHERE {column} IN ({children})", *roots)
            transaction.execute(f"DELETE FROM {table} WHERE {column} {chosen}", *roots)
        transaction.execute(f"DELETE FROM borrowed WHERE root {chosen}", *roots)

    while True:
        if begun := await store.database.fetch("SELECT root FROM removals LIMIT 1000"):
            for table, key, where, at_once in _BULK:
                await _delete(store, table, key, where, at_once)
            statement = f"DELETE FROM removals WHERE root IN ({placeholders(begun)})"
            await store.writer.execute(statement, *(root for (root,) in begun))
        if not await store.database.fetch(_REMOVABLE, cutoff):
            return
        await store.writer.run(remove)


async def _expire_rates(store: SqlStore, cutoff: float) -> None:
    query = "SELECT DISTINCT key FROM rate_marks WHERE expires_at <= ? LIMIT 500"

    async def expire(transaction: Transaction) -> None:
        for (key,) in await transaction.fetch(query, cutoff):
            rates.expire(transaction, key, cutoff)

    while await store.database.fetch(query, cutoff):
        await store.writer.run(expire)


async def _delete(store: SqlStore, table: str, key: str, where: str, at_once: int) -> None:
    chosen = f"SELECT {key} FROM {table} WHERE {where} LIMIT"
    while await store.database.fetch(f"{chosen} 1"):
        await store.writer.execute(f"DELETE FROM {table} WHERE ({key}) IN ({chosen} {at_once})")
