"""`wait_for`. The step waits in the queue of its event's name and key."""

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state import EventState, Wait, event_key
from surefoot_server.engine.walk import Exit, StepContext, enqueue, release, shown_key, step_key
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import WaitFor


async def run_wait_for(context: StepContext) -> Json:
    wanted, record = context.step.body, context.record
    assert isinstance(wanted, WaitFor)
    key, state = await step_key(context, "wait_for", wanted.key), record.state(EventState)
    context.values.show_inputs("{}", data.dump({"event": wanted.event, "key": key}))
    timeout = await context.values.duration("timeout", wanted.timeout)
    if timeout is not None and state.deadline is None:
        state.deadline = round(context.ports.clock.now() + timeout, 3)

    queue = event_key(wanted.event, key)
    what = f"event '{wanted.event}'" + (f" with the key {shown_key(context, key)}" if key else "")
    try:
        text = await _receive(context, queue, Wait("event", until=state.deadline, message=what))
        if text is None:
            assert timeout is not None
            message = f"no {what} came within {format_duration(timeout)}"
            raise context.failure("event_timeout", message)
        output = data.load(text)
        context.conceal(output)
        output = await context.keep(output, len(text))
    except Exit:
        release(context.state, record, queue)  # An event that was on its way goes to the next.
        raise
    # No await follows, so the event is gone in the commit that holds the step's success.
    context.state.take_event(queue, record.holder)
    record.permits.remove(queue)
    return output


async def _receive(context: StepContext, queue: str, wait: Wait) -> str | None:
    """Looks once more when the time is up, for an event that came while the server was down."""
    holder, changed = context.record.holder, context.walk.permits_changed
    while True:
        is_late = wait.until is not None and context.ports.clock.now() >= wait.until
        enqueue(context, queue)
        text = await context.state.await_event(queue, holder, context.ports.clock.now())
        if text is not None or is_late:
            return text
        await context.wait(wait, lambda: holder in changed)
