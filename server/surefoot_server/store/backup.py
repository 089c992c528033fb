"""A copy of the database that is safe to start a server on."""

import sqlite3
from contextlib import closing
from pathlib import Path

from surefoot_server.engine.records import Wait
from surefoot_server.store import rows
from surefoot_server.store.codec import Encoder
from surefoot_server.store.database import connect

_WHY_HELD = "this state is from a backup, and the run may have gone further since"
HELD = Wait("backup", message=_WHY_HELD, needs_person=True)


def write_backup(source: Path, target: Path) -> None:
    """Blocks, and uses connections of its own. Runs go on meanwhile."""
    with closing(connect(source)) as original, closing(connect(target)) as copy:
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = OFF")  # One file, and nothing to lose if this fails.
        copy.execute("BEGIN")
        _hold_unfinished_runs(copy)
        copy.execute("UPDATE schedules SET state = json_set(state, '$.restored', json('true'))")
        copy.commit()


def _hold_unfinished_runs(copy: sqlite3.Connection) -> None:
    encoder = Encoder()
    unfinished = copy.execute("SELECT position FROM runs WHERE ended_at IS NULL AND parent = ''")
    for position in unfinished.fetchall():
        query = f"SELECT {rows.RUN_COLUMNS}, output FROM runs WHERE position = ?"
        row = copy.execute(query, position).fetchone()
        run = rows.read_run(row, row[-1])
        if not (run.damaged or run.cancelling):
            run.hold("backup", HELD)
            copy.execute(rows.SAVE_RUN, rows.run_row(run, encoder))
