"""A copy of the database, as a SQLite file that is safe to start a server on."""

import asyncio
from contextlib import closing
from pathlib import Path

from surefoot_server.store.database import Database
from surefoot_server.store.sqlite import connect

# The original goes on, so whatever was unfinished may have gone further by the time of a restore.
HOLD_UNFINISHED = """
UPDATE runs SET hold = 'backup', status = 'queued', needs_person = 1, live = 0, wake_at = NULL
WHERE ended_at IS NULL AND parent = '' AND state NOT LIKE '%"cancelling":true%';
UPDATE schedules SET restored = 1, next_due = 0;
DELETE FROM inbox WHERE request != '';
DELETE FROM batch_runs;
DELETE FROM requests WHERE status = 'pending'
"""


async def write_backup(database: Database, target: Path) -> None:
    """Runs go on meanwhile."""
    await database.copy_to(target)
    await asyncio.to_thread(_hold_unfinished, target)


def _hold_unfinished(target: Path) -> None:
    with closing(connect(target)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")  # One file, and nothing to lose if this fails.
        copy.executescript(f"BEGIN; {HOLD_UNFINISHED}; COMMIT")
