"""Storing a new top-level run."""

from surefoot_server.engine.state import LogEntry, NewRun, Permit
from surefoot_server.store import drafts, permits
from surefoot_server.store.database import Operation, Transaction
from surefoot_server.store.rows import Rows


def accept(new: NewRun, encode: Rows) -> Operation:
    """With its arguments, its labels and its places in queues."""
    run = new.record
    writes = [encode.run(run), *encode.arguments(run.id, new.arguments), *encode.labels(run)]
    if run.token:
        started = LogEntry("", run.created_at, "info", f"Started by {run.token}.", run=run.id)
        writes.append(encode.log(started, change=1))

    async def operation(transaction: Transaction) -> None:
        if run.version < 0 or run.subflow_versions:
            await drafts.hold(transaction, run)
        for statement, row in writes:
            transaction.execute(statement, *row)
        for claim in run.claims:
            await permits.join(transaction, claim, Permit(run.id, ""))
        if run.wake_at is not None:
            transaction.notify("due")

    return operation
