"""A row for each step with an `undo` that has begun. It is armed while it has a `turn`.

What the step saw and what it gave are written by separate statements, in either order.
"""

from surefoot_server.engine.state import StepRecord
from surefoot_server.store.database import Reader, Row, Transaction
from surefoot_server.store.rows import Write
from surefoot_server.store.schema import upsert

_PREPARE = upsert("undos", "root, path, tries", "part, seen_large, seen, seen_sealed")
_ARM = upsert("undos", "root, path, tries", "turn, large, result, sealed")
_ARMED_IN = "root = ? AND turn > ? AND part LIKE ?"


def prepare(step: StepRecord, part: str, seen: Row) -> Write:
    return _PREPARE, (step.root, step.path, step.tries, part, *seen)


def arm(step: StepRecord, turn: int, result: Row) -> Write:
    return _ARM, (step.root, step.path, step.tries, turn, *result)


def disarm(step: StepRecord) -> Write:
    return _ARM, (step.root, step.path, step.tries, None, None, None, None)


async def disarm_all(transaction: Transaction, root: str, part: str, after: int) -> None:
    transaction.execute(f"UPDATE undos SET turn = NULL WHERE {_ARMED_IN}", root, after, f"{part}%")


async def latest(reader: Reader, root: str, part: str, after: int, before: int) -> list[Row]:
    query = f"""
        SELECT turn, path, tries, seen_large, seen, seen_sealed, large, result, sealed FROM undos
        WHERE {_ARMED_IN} AND turn < ? ORDER BY turn DESC LIMIT 1"""
    return await reader.fetch(query, root, after, f"{part}%", before)
