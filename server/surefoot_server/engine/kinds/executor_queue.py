"""Waiting for an executor. That is no attempt, and no `timeout` counts it."""

from surefoot_server.engine.ports import Ticket
from surefoot_server.engine.state import Claim, Standing, Wait, executor_key, route_of
from surefoot_server.engine.walk import StepContext, acquire


async def wait_for_executor(context: StepContext, kind: str) -> Ticket:
    executors, root = context.ports.executors, context.walk.root
    route = route_of(kind, context.step.runs_on)
    while True:
        if not executors.serves(route) or executor_key(route) in context.record.permits:
            await _wait_until_served(context, kind)
        ticket = executors.queue(route, root.flow, root.id, context.wake)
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
    executors, tag = context.ports.executors, context.step.runs_on
    route = route_of(kind, tag)

    async def reason_to_wait(_: Standing) -> Wait | None:
        if executors.serves(route):
            return None
        if executors.draining:
            return Wait("shutdown", message="the server is shutting down, and starts no attempt")
        if executors.starts(route):
            return Wait("executor_start", message=f"the {_executor_for(kind, tag)} is starting")
        advice = f": start one with `--tag {tag}`" if tag else ""
        return Wait("executor", message=f"no {_executor_for(kind, tag)} is ready{advice}")

    await acquire(context, Claim(executor_key(route), limit=0), reason_to_wait, status="queued")


async def _wait_for_capacity(context: StepContext, kind: str, ticket: Ticket) -> None:
    tag = context.step.runs_on
    await context.wait(
        Wait("executor", message=f"every {_executor_for(kind, tag)} is busy"),
        lambda: ticket.granted or not context.ports.executors.serves(route_of(kind, tag)),
        status="queued",
        in_queue=True,
    )


def _executor_for(kind: str, tag: str) -> str:
    return f"executor for '{kind}'" + (f" with the tag '{tag}'" if tag else "")
