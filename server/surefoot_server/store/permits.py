"""The queues of `engine.state.permits`. Each function is atomic, since it locks its key."""

from typing import Any

from surefoot_server.engine.state import Claim, Permit, Standing
from surefoot_server.store.database import Row, Transaction
from surefoot_server.store.inbox import tell_holders

_ONE = "root = ? AND holder = ? AND key = ?"


async def join(transaction: Transaction, claim: Claim, permit: Permit) -> Standing:
    key = claim.key
    transaction.lock(key)
    status = await status_of(transaction, key, permit) or await _enter(transaction, claim, permit)
    if status != "waiting":
        return Standing(status)
    query = """
        SELECT root, holder FROM permits WHERE key = ? AND status = 'granted'
        ORDER BY turn LIMIT 1"""
    oldest = await transaction.fetch(query, key)
    return Standing(status, Permit(*oldest[0]) if oldest else None)


async def release(transaction: Transaction, key: str, permit: Permit) -> None:
    remove(transaction, key, permit)
    while True:
        query = """
            SELECT root, holder FROM (
                SELECT root, holder, capacity FROM permits WHERE key = ? AND status = 'waiting'
                ORDER BY turn LIMIT 1
            ) AS next
            WHERE capacity > (SELECT count(*) FROM permits WHERE key = ? AND status = 'granted')"""
        if not (admitted := await transaction.fetch(query, key, key)):
            return
        grant(transaction, key, Permit(*admitted[0]))
        tell_holders(transaction, admitted)


async def dismiss(transaction: Transaction, key: str) -> None:
    transaction.lock(key)
    query = "SELECT root, holder FROM permits WHERE key = ? ORDER BY status, turn"
    tell_holders(transaction, await transaction.fetch(query, key))
    transaction.execute("DELETE FROM permits WHERE key = ? AND status = 'waiting'", key)


# The parts of which all kinds of queue are made. The caller has locked the key.


async def status_of(transaction: Transaction, key: str, permit: Permit) -> Any:
    query = f"SELECT status FROM permits WHERE {_ONE}"
    found = await transaction.fetch(query, permit.root, permit.holder, key)
    return found[0][0] if found else None


async def first_waiting(transaction: Transaction, key: str) -> list[Row]:
    """Its root, holder and capacity, if anyone waits."""
    query = """
        SELECT root, holder, capacity FROM permits WHERE key = ? AND status = 'waiting'
        ORDER BY turn LIMIT 1"""
    return await transaction.fetch(query, key)


async def append(
    transaction: Transaction, key: str, permit: Permit, status: str, limit: int, stays: bool = False
) -> None:
    last = "(SELECT max(turn) FROM permits WHERE key = ? AND status = ?)"
    (turns,) = await transaction.fetch(f"SELECT {last}, {last}", key, "granted", key, "waiting")
    turn = max(each or 0 for each in turns) + 1
    row = permit.root, permit.holder, key, status, turn, limit, int(stays)
    transaction.execute("INSERT INTO permits VALUES (?, ?, ?, ?, ?, ?, ?)", *row)


def grant(transaction: Transaction, key: str, permit: Permit) -> None:
    statement = f"UPDATE permits SET status = 'granted' WHERE {_ONE}"
    transaction.execute(statement, permit.root, permit.holder, key)


def remove(transaction: Transaction, key: str, permit: Permit) -> None:
    transaction.lock(key)
    transaction.execute(f"DELETE FROM permits WHERE {_ONE}", permit.root, permit.holder, key)


async def _enter(transaction: Transaction, claim: Claim, permit: Permit) -> Any:
    query = """
        SELECT count(*), (SELECT max(turn) FROM permits WHERE key = ? AND status = 'waiting')
        FROM permits WHERE key = ? AND status = 'granted'"""
    ((granted, last_waiting),) = await transaction.fetch(query, claim.key, claim.key)
    if granted < claim.limit and last_waiting is None:
        status = "granted"
    else:
        status = "superseded" if claim.overflow == "skip" else "waiting"
    if claim.overflow == "latest" and last_waiting is not None:
        statement = """
            UPDATE permits SET status = 'superseded'
            WHERE key = ? AND status = 'waiting' AND stays = 0 RETURNING root, holder"""
        tell_holders(transaction, await transaction.fetch(statement, claim.key))
    await append(transaction, claim.key, permit, status, claim.limit, claim.overflow == "stay")
    return status
