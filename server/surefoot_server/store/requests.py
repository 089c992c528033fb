"""Idempotency keys: a request that is sent again changes nothing more, and gets the same answer."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from surefoot_server.engine.state import RequestKey
from surefoot_server.problems import refusal
from surefoot_server.store import audit
from surefoot_server.store.database import Reader, Transaction, placeholders

# Within the number of parameters that a statement may have.
_KEYS_AT_ONCE = 1000


class Receipt(NamedTuple):
    answer: str = ""
    # The run that it started or changed, with which its keys are removed.
    run: str = ""
    # A command is `pending` until the run's owner has taken it.
    status: Literal["done", "pending", "refused"] = "done"


# By key: the digest of the request that had it, and its receipt.
Known: TypeAlias = dict[str, tuple[str, Receipt]]


async def find(reader: Reader, keys: Sequence[RequestKey]) -> Known:
    known: Known = {}
    keys = [key for key in keys if key.id]
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        ids = [key.id for key in keys[start : start + _KEYS_AT_ONCE]]
        query = "SELECT id, digest, answer, run, status FROM requests"
        query += f" WHERE id IN ({placeholders(ids)})"
        for key, digest, *receipt in await reader.fetch(query, *ids):
            known[key] = digest, Receipt(*receipt)
    return known


async def earlier(reader: Reader, keys: Sequence[RequestKey]) -> Receipt | None:
    return _match(keys, await find(reader, keys))


async def once(
    transaction: Transaction,
    work: Callable[[Transaction], Awaitable[Receipt]],
    keys: Sequence[RequestKey],
    known: Known,
) -> Receipt:
    if (receipt := _match(keys, known)) is None:
        receipt = await work(transaction)
        for key in keys:
            if key.audit and receipt.status == "done":  # A command's waits for the run's owner.
                statement, row = audit.write(key.audit)
                transaction.execute(statement, *row)
    # A repeat may bring a second key, by which it could come next time.
    for key in keys:
        if not key.id or (key.id in known and known[key.id][1].status != "refused"):
            continue
        if key.id in known:
            transaction.execute("DELETE FROM requests WHERE id = ? AND status = 'refused'", key.id)
        keep(transaction, key, receipt)
        known[key.id] = key.digest, receipt
    return receipt


def keep(transaction: Transaction, key: RequestKey, receipt: Receipt) -> None:
    statement = "INSERT INTO requests (id, digest, answer, run, status) VALUES (?, ?, ?, ?, ?)"
    transaction.execute(statement, key.id, key.digest, *receipt)


def _match(keys: Sequence[RequestKey], known: Known) -> Receipt | None:
    """A request that was refused may be sent again, and is then judged afresh."""
    for key in keys:
        digest, receipt = known.get(key.id, ("", None))
        if receipt and receipt.status != "refused":
            if digest != key.digest:
                message = "this request_id was used for a different request"
                raise refusal("request_id_reused", message, "Give each request an id of its own.")
            return receipt
    return None
