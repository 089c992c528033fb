"""Removing what is no longer wanted, a little in each commit."""

import asyncio
from typing import Any

from surefoot_server.engine.world import Clock
from surefoot_server.store.store import Store
from surefoot_server.store.writer import Table

_TIDY_EVERY = 600.0
_RUNS_AT_ONCE = 100
_ROWS_AT_ONCE = 2000
_PAGES_AT_ONCE = 20
# A run that has just taken a cache entry may not have committed its claim on it yet.
_CACHE_MARGIN = 3600

_REMOVABLE = f"""
SELECT id FROM runs WHERE ended_at < :cutoff AND parent = ''
AND NOT EXISTS (SELECT 1 FROM steps WHERE needs = 'reconcile' AND root = runs.id)
AND NOT EXISTS (SELECT 1 FROM borrowed WHERE owner = runs.id)
AND NOT EXISTS (SELECT 1 FROM cache WHERE root = runs.id AND large != '')
ORDER BY ended_at LIMIT {_RUNS_AT_ONCE}
"""
_CHILDREN = "SELECT {} FROM runs WHERE root = ?1 AND parent != ''"

# In one commit the run is gone for everyone, so nobody can resume what is left of it.
_FIRST = [
    Table[Any](statement, tuple)
    for statement in (
        "INSERT INTO removals VALUES (?)",
        "DELETE FROM borrowed WHERE root = ?",
        f"DELETE FROM requests WHERE run IN ({_CHILDREN.format('id')} UNION SELECT ?1)",
        f"DELETE FROM arguments WHERE run IN ({_CHILDREN.format('position')})",
        "DELETE FROM arguments WHERE run = (SELECT position FROM runs WHERE id = ?)",
        "DELETE FROM runs WHERE root = ? AND parent != ''",
        "DELETE FROM runs WHERE id = ?",
    )
]
_REMOVED = "root IN (SELECT root FROM removals)"
# Then the bulk of it goes: the table, which rows, and how many at once.
_LATER = (
    ("iterations", f"loop IN (SELECT position FROM steps WHERE {_REMOVED})", _ROWS_AT_ONCE * 10),
    ("steps", _REMOVED, _ROWS_AT_ONCE),
    ("logs", _REMOVED, _ROWS_AT_ONCE),
    ("pages", _REMOVED, _PAGES_AT_ONCE),
    ("removals", "true", _ROWS_AT_ONCE),
)


async def keep_tidy(store: Store, clock: Clock, keep_for: float | None) -> None:
    """With no `keep_for`, it still finishes any removal that an earlier start began."""
    while True:
        await remove_expired_cache(store, clock.now())
        await remove_runs(store, clock.now() - keep_for if keep_for else 0)
        await asyncio.sleep(min(keep_for or _TIDY_EVERY, _TIDY_EVERY))


async def remove_expired_cache(store: Store, now: float) -> None:
    await _delete(store, "cache", f"expires_at < {now - _CACHE_MARGIN}", _PAGES_AT_ONCE * 10)


async def remove_runs(store: Store, cutoff: float) -> None:
    """Removes the runs that ended before `cutoff`, unless someone still needs them."""
    while True:
        for table, where, at_once in _LATER:
            await _delete(store, table, where, at_once)
        found = store.database.reading.execute(_REMOVABLE, {"cutoff": cutoff}).fetchall()
        runs = [store.run(root) for (root,) in found]  # One may have been resumed just now.
        store.removing = {
            run.id for run in runs if run and run.ended_at is not None and run.ended_at < cutoff
        }
        if not store.removing:
            return
        for statement in _FIRST:
            for root in store.removing:
                store.writer.put(statement, (root,), (root,))
        await store.commit()


async def _delete(store: Store, table: str, where: str, at_once: int) -> None:
    chosen = f"SELECT rowid FROM {table} WHERE {where} LIMIT"
    statement = Table[Any](f"DELETE FROM {table} WHERE rowid IN ({chosen} {at_once})", tuple)
    while store.database.reading.execute(f"{chosen} 1").fetchall():
        store.writer.put(statement, (table,), ())
        await store.commit()
