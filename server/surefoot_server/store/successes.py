"""The latest success of a flow, for each concurrency key. Kept only for flows that read it."""

from contextlib import suppress

from surefoot_server.engine.ports import NewerData
from surefoot_server.engine.state import RunRecord, flow_key
from surefoot_server.store import rows
from surefoot_server.store.database import Reader

_NOTE = """
    INSERT INTO last_successes (flow, key, run, root, started_at) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (flow, key) DO UPDATE
    SET run = excluded.run, root = excluded.root, started_at = excluded.started_at
    WHERE excluded.started_at >= last_successes.started_at"""
# How far back to look for a success of a version that did not yet read `run.last_success`.
_MOST_SEARCHED = 1000


def note(run: RunRecord) -> rows.Write:
    return _NOTE, (run.flow, _key(run), run.id, run.root, run.started_at)


async def find(reader: Reader, run: RunRecord) -> str | None:
    """The id of the last success that is comparable with this run."""
    query = "SELECT run FROM last_successes WHERE flow = ? AND key = ?"
    for (found,) in await reader.fetch(query, run.flow, _key(run)):
        return str(found)
    if run.version == 1:
        return None
    query = f"""
        SELECT {rows.RUN_COLUMNS}, state FROM runs WHERE flow = ? AND status = ? AND version > 0
        ORDER BY id DESC LIMIT {_MOST_SEARCHED}"""
    earlier = []
    for status in ("success", "completed_with_errors"):
        for row in await reader.fetch(query, run.flow, status):
            with suppress(NewerData):
                other = rows.read_run(row, row[-1])
                if _key(other) == _key(run) and not (other.backfill or other.damaged):
                    earlier.append(other.id)
    return max(earlier, default=None)


def _key(run: RunRecord) -> str:
    """Runs with the empty key, and those with no `concurrency`, are one series."""
    claim = run.concurrency
    return claim.key if claim else flow_key(run.flow, "")
