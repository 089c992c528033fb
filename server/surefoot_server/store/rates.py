"""Rate limits: queues of `permits` in which a place stays taken for a time after it was used.

A row of `rate_marks` is such a place, or a pause of the whole key. Only the first waiter is told
when the next one expires, so a long queue has one timer.
"""

from surefoot_server.engine.state import Claim, Permit, Standing
from surefoot_server.store import permits
from surefoot_server.store.database import Transaction
from surefoot_server.store.inbox import tell_holders

_MARK = "INSERT INTO rate_marks (key, pauses, expires_at, root) VALUES (?, ?, ?, ?)"


async def join(transaction: Transaction, claim: Claim, permit: Permit, now: float) -> Standing:
    key = claim.key
    transaction.lock(key)
    status = await permits.status_of(transaction, key, permit)
    if status == "granted":
        return Standing("granted")
    if status is None:
        await permits.append(transaction, key, permit, "waiting", claim.limit)

    transaction.execute("DELETE FROM rate_marks WHERE key = ? AND expires_at <= ?", key, now)
    query = """
        SELECT count(*) + (SELECT count(*) FROM permits WHERE key = ? AND status = 'granted'),
            min(expires_at), max(CASE WHEN pauses = 1 THEN expires_at END)
        FROM rate_marks WHERE key = ?"""
    ((taken, next_free, paused_until),) = await transaction.fetch(query, key, key)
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
    transaction.execute(_MARK, key, 0, until, permit.root)


async def pause(transaction: Transaction, key: str, until: float) -> None:
    transaction.lock(key)
    transaction.execute(_MARK, key, 1, until, "")


async def release(transaction: Transaction, key: str, permit: Permit) -> None:
    permits.remove(transaction, key, permit)
    await _tell_head(transaction, key)


async def _tell_head(transaction: Transaction, key: str) -> None:
    tell_holders(transaction, [row[:2] for row in await permits.first_waiting(transaction, key)])
