"""Waiting for an executor. That is no attempt, and no `timeout` counts it."""

from surefoot_server.engine.ports import Ticket
from surefoot_server.engine.state import Claim, Standing, Wait, executor_key
from surefoot_server.engine.walk import StepContext, acquire


async def wait_for_executor(context: StepContext, kind: str) -> Ticket:
    executors, root = context.ports.executors, context.walk.root
    while True:
        if not executors.serves(kind) or executor_key(kind) in context.record.permits:
            await _wait_until_served(context, kind)
        ticket = executors.queue(kind, root.flow, root.id, context.wake)
        if ticket.granted:
            return ticket
        try:
            await _wait_for_capacity(context, kind, ticket)
        except BaseException:
            ticket.release()
            raise
        if ticket.granted:
            return ticket
        ticket.release()


async def _wait_until_served(context: StepContext, kind: str) -> None:
    """This may take days, so the run waits in the store. The queue is dismissed at the end."""
    executors = context.ports.executors

    async def reason_to_wait(_: Standing) -> Wait | None:
        if executors.serves(kind):
            return None
        if executors.draining:
            return Wait("shutdown", message="the server is shutting down, and starts no attempt")
        return Wait("executor", message=f"no executor for '{kind}' is ready")

    await acquire(context, Claim(executor_key(kind), limit=0), reason_to_wait, status="queued")


async def _wait_for_capacity(context: StepContext, kind: str, ticket: Ticket) -> None:
    await context.wait(
        Wait("executor", message=f"every executor for '{kind}' is busy"),
        lambda: ticket.granted or not context.ports.executors.serves(kind),
        status="queued",
        in_queue=True,
    )
