"""Events. Each lies in the store until the one step that it is for has taken it.

A step waits in the key's queue of `permits`. An event that has been handed to a step has that
step's `root` and `holder`, and any other has them empty.
"""

from surefoot_server.engine.state import Permit
from surefoot_server.problems import refusal
from surefoot_server.store import permits
from surefoot_server.store.database import Row, Transaction
from surefoot_server.store.inbox import tell_holders

KEPT_FOR = 7 * 24 * 3600

_HANDED = "key = ? AND root = ? AND holder = ?"


def receipt_name(time: float) -> str:
    """Stands in for a run in `requests`. These sort by time, so that old ones can be found."""
    return f"event {time:015.0f}"


async def send(
    transaction: Transaction, key: str, now: float, columns: Row, taker: Permit | None
) -> str:
    """Takes `data` and `sealed`. Gives the top-level run that got the event, if one waited."""
    transaction.lock(key)
    addressed = int(taker is not None)
    if taker is None:
        taker = await _next_taker(transaction, key)
    elif await permits.status_of(transaction, key, taker) == "waiting":
        _hand_to(transaction, key, taker)
    else:
        message = "nothing was sent: the step is not waiting for this event and key"
        raise refusal("not_waiting", message)
    statement = """
        INSERT INTO events (key, root, holder, addressed, sent_at, data, sealed)
        VALUES (?, ?, ?, ?, ?, ?, ?)"""
    transaction.execute(statement, key, taker.root, taker.holder, addressed, now, *columns)
    return taker.root


async def join(transaction: Transaction, key: str, permit: Permit, now: float) -> Row | None:
    """The `data` and `sealed` of the step's event. If it has none, it waits in the queue."""
    transaction.lock(key)
    if await permits.status_of(transaction, key, permit) is None:
        statement = """
            UPDATE events SET root = ?, holder = ? WHERE id = (
                SELECT id FROM events WHERE key = ? AND root = '' AND holder = '' AND sent_at > ?
                ORDER BY id LIMIT 1
            ) RETURNING id"""
        kept = await transaction.fetch(statement, permit.root, permit.holder, key, now - KEPT_FOR)
        await permits.append(transaction, key, permit, "granted" if kept else "waiting", 0)
    query = f"SELECT data, sealed FROM events WHERE {_HANDED}"
    return next(iter(await transaction.fetch(query, key, permit.root, permit.holder)), None)


async def take(transaction: Transaction, key: str, permit: Permit) -> None:
    permits.remove(transaction, key, permit)
    transaction.execute(f"DELETE FROM events WHERE {_HANDED}", key, permit.root, permit.holder)


async def release(transaction: Transaction, key: str, permit: Permit) -> None:
    """A step that leaves without taking its event passes it on, unless it was for it alone."""
    permits.remove(transaction, key, permit)
    query = f"SELECT id, addressed FROM events WHERE {_HANDED}"
    for event, addressed in await transaction.fetch(query, key, permit.root, permit.holder):
        if addressed:
            transaction.execute("DELETE FROM events WHERE id = ?", event)
            continue
        taker = await _next_taker(transaction, key)
        statement = "UPDATE events SET root = ?, holder = ? WHERE id = ?"
        transaction.execute(statement, taker.root, taker.holder, event)


async def _next_taker(transaction: Transaction, key: str) -> Permit:
    for root, holder, _ in await permits.first_waiting(transaction, key):
        _hand_to(transaction, key, Permit(root, holder))
        return Permit(root, holder)
    return Permit("", "")


def _hand_to(transaction: Transaction, key: str, taker: Permit) -> None:
    permits.grant(transaction, key, taker)
    tell_holders(transaction, [(taker.root, taker.holder)])
