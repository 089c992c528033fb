"""The queues of `engine.state.permits`. Each function is atomic, since it locks its key."""

from typing import Any

from surefoot_server.engine.state import Claim, Permit, Standing
from surefoot_server.store.database import Transaction
from surefoot_server.store.inbox import tell_holders

_ONE = "root = ? AND holder = ? AND key = ?"


async def join(transaction: Transaction, claim: Claim, permit: Permit) -> Standing:
    key, identity = claim.key, (permit.root, permit.holder, claim.key)
    transaction.lock(key)
    found = await transaction.fetch(f"SELECT status FROM permits WHERE {_ONE}", *identity)
    status: Any = found[0][0] if found else await _enter(transaction, claim, permit)
    if status != "waiting":
        return Standing(status)
    query = """
        SELECT root, holder FROM permits WHERE key = ? AND status = 'granted'
        ORDER BY turn LIMIT 1"""
    oldest = await transaction.fetch(query, key)
    return Standing(status, Permit(*oldest[0]) if oldest else None)


async def release(transaction: Transaction, key: str, permit: Permit) -> None:
    transaction.lock(key)
    transaction.execute(f"DELETE FROM permits WHERE {_ONE}", permit.root, permit.holder, key)
    while True:
        query = """
            SELECT root, holder FROM (
                SELECT root, holder, capacity FROM permits WHERE key = ? AND status = 'waiting'
                ORDER BY turn LIMIT 1
            ) AS next
            WHERE capacity > (SELECT count(*) FROM permits WHERE key = ? AND status = 'granted')"""
        if not (admitted := await transaction.fetch(query, key, key)):
            return
        transaction.execute(
            f"UPDATE permits SET status = 'granted' WHERE {_ONE}", *admitted[0], key
        )
        tell_holders(transaction, admitted)


async def dismiss(transaction: Transaction, key: str) -> None:
    transaction.lock(key)
    query = "SELECT root, holder FROM permits WHERE key = ? ORDER BY status, turn"
    tell_holders(transaction, await transaction.fetch(query, key))
    transaction.execute("DELETE FROM permits WHERE key = ? AND status = 'waiting'", key)


async def _enter(transaction: Transaction, claim: Claim, permit: Permit) -> str:
    query = """
        SELECT count(*), max(turn),
            (SELECT max(turn) FROM permits WHERE key = ? AND status = 'waiting')
        FROM permits WHERE key = ? AND status = 'granted'"""
    ((granted, last_granted, last_waiting),) = await transaction.fetch(query, claim.key, claim.key)
    if granted < claim.limit and last_waiting is None:
        status = "granted"
    else:
        status = "superseded" if claim.overflow == "skip" else "waiting"
    if claim.overflow == "latest" and last_waiting is not None:
        statement = """
            UPDATE permits SET status = 'superseded' WHERE key = ? AND status = 'waiting'
            RETURNING root, holder"""
        tell_holders(transaction, await transaction.fetch(statement, claim.key))
    turn = max(last_granted or 0, last_waiting or 0) + 1
    row = permit.root, permit.holder, claim.key, status, turn, claim.limit
    transaction.execute("INSERT INTO permits VALUES (?, ?, ?, ?, ?, ?)", *row)
    return status
