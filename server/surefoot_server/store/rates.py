"""Rate limits: queues of `permits` in which a place stays taken for a time after it was used.

A row of `rate_marks` is such a place, or a pause of the whole key. Only the first waiter is told
when the next one expires, so a long queue has one timer. `rate_counts` has the number of each key's
marks, since a quota for a day may leave too many to count at each attempt.
"""

from surefoot_server.engine.state import Claim, Permit, Standing
from surefoot_server.store import permits
from surefoot_server.store.database import Transaction
from surefoot_server.store.inbox import tell_holders

_STANDING = """SELECT
    coalesce((SELECT marks FROM rate_counts WHERE key = ?), 0)
        + (SELECT count(*) FROM permits WHERE key = ? AND status = 'granted'),
    (SELECT min(expires_at) FROM rate_marks WHERE key = ?),
    (SELECT max(expires_at) FROM rate_marks WHERE key = ? AND pauses = 1)"""


async def join(transaction: Transaction, claim: Claim, permit: Permit, now: float) -> Standing:
    key = claim.key
    transaction.lock(key)
    status = await permits.status_of(transaction, key, permit)
    if status == "granted":
        return Standing("granted")
    if status is None:
        await permits.append(transaction, key, permit, "waiting", claim.limit)

    expire(transaction, key, now)
    ((taken, next_free, paused_until),) = await transaction.fetch(_STANDING, *[key] * 4)
    moved: list[Permit] = []
    head = None
    while waiting := await permits.first_waiting(transaction, key):
        ((root, holder, capacity),) = waiting
        if paused_until or taken + len(moved) >= capacity:
            head = Permit(root, holder)
            break
        moved.append(Permit(root, holder))
        permits.grant(transaction, key, moved[-1])
    told = [*moved, head] if moved and head else moved
    tell_holders(transaction, [(it.root, it.holder) for it in told if it != permit])
    if permit in moved:
        return Standing("granted")
    if head == permit:
        return Standing("waiting", until=paused_until or next_free)
    return Standing("waiting", head)


async def count_start(transaction: Transaction, key: str, permit: Permit, until: float) -> None:
    permits.remove(transaction, key, permit)
    query = "SELECT 1 FROM rate_marks WHERE key = ? AND expires_at <= ? LIMIT 1"
    if not await transaction.fetch(query, key, until):  # The head has no timer, or a later one.
        await _tell_head(transaction, key)
    _mark(transaction, key, until, permit.root)


async def pause(transaction: Transaction, key: str, until: float) -> None:
    transaction.lock(key)
    _mark(transaction, key, until, pauses=True)


def expire(transaction: Transaction, key: str, now: float) -> None:
    transaction.lock(key)
    expired = "FROM rate_marks WHERE key = ? AND expires_at <= ?"
    statement = f"UPDATE rate_counts SET marks = marks - (SELECT count(*) {expired}) WHERE key = ?"
    transaction.execute(statement, key, now, key)
    transaction.execute(f"DELETE {expired}", key, now)
    transaction.execute("DELETE FROM rate_counts WHERE key = ? AND marks = 0", key)


async def release(transaction: Transaction, key: str, permit: Permit) -> None:
    permits.remove(transaction, key, permit)
    await _tell_head(transaction, key)


def _mark(
    transaction: Transaction, key: str, until: float, root: str = "", pauses: bool = False
) -> None:
    statement = "INSERT INTO rate_marks (key, pauses, expires_at, root) VALUES (?, ?, ?, ?)"
    transaction.execute(statement, key, int(pauses), until, root)
    statement = """
        INSERT INTO rate_counts VALUES (?, 1)
        ON CONFLICT (key) DO UPDATE SET marks = rate_counts.marks + 1"""
    transaction.execute(statement, key)


async def _tell_head(transaction: Transaction, key: str) -> None:
    tell_holders(transaction, [row[:2] for row in await permits.first_waiting(transaction, key)])
