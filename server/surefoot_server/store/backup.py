"""A copy of a SQLite database that is safe to start a server on."""

from contextlib import closing
from pathlib import Path

from surefoot_server.store.sqlite import connect

# The original goes on, so whatever was unfinished may have gone further by the time of a restore.
_HOLD = """
BEGIN;
UPDATE runs SET hold = 'backup', status = 'queued', needs_person = 1, live = 0, wake_at = NULL
WHERE ended_at IS NULL AND parent = ''
AND NOT coalesce(iif(json_valid(state), json_extract(state, '$.cancelling'), 0), 0);
UPDATE schedules SET restored = 1, next_due = 0;
DELETE FROM inbox WHERE request != '';
DELETE FROM requests WHERE status = 'pending';
COMMIT
"""


def write_backup(source: Path, target: Path) -> None:
    """Blocks, and uses connections of its own. Runs go on meanwhile."""
    with closing(connect(source)) as original, closing(connect(target)) as copy:
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = OFF")  # One file, and nothing to lose if this fails.
        copy.executescript(_HOLD)
