"""Circuit breakers. A flow has a row only while its latest runs have failed."""

from surefoot_server.engine.state import Breaker, BreakerPolicy, breaker_key
from surefoot_server.store import permits
from surefoot_server.store.database import Reader, Transaction
from surefoot_server.store.schema import upsert

_SAVE = upsert("breakers", "flow", "failures, open_until")


async def read(reader: Reader, flow: str) -> Breaker:
    found = await reader.fetch("SELECT failures, open_until FROM breakers WHERE flow = ?", flow)
    return Breaker(*found[0]) if found else Breaker()


async def count_failure(
    transaction: Transaction, flow: str, policy: BreakerPolicy, time: float
) -> None:
    transaction.lock(breaker_key(flow))
    failures = (await read(transaction, flow)).failures + 1
    open_until = time + policy.cooldown if failures >= policy.failures else None
    transaction.execute(_SAVE, flow, failures, open_until)


async def close(transaction: Transaction, flow: str) -> None:
    transaction.lock(breaker_key(flow))
    if await transaction.fetch("DELETE FROM breakers WHERE flow = ? RETURNING flow", flow):
        await permits.dismiss(transaction, breaker_key(flow))
