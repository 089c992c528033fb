"""`approval`."""

from functools import partial

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.kinds.fail import text_of
from surefoot_server.engine.runs import while_telling
from surefoot_server.engine.state import ApprovalState, Wait
from surefoot_server.engine.walk import Interrupted, StepContext
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Approval


async def run_approval(context: StepContext) -> Json:
    approval, state = context.step.body, context.record.state(ApprovalState)
    assert isinstance(approval, Approval)
    message = await text_of(context, approval.message, "message")
    context.values.show_inputs("{}", data.dump({"message": message}))
    timeout = await context.values.duration("timeout", approval.timeout)
    if timeout is not None and state.deadline is None:
        state.deadline = round(context.ports.clock.now() + timeout, 3)

    wait = Wait("approval", until=state.deadline, message=message, needs_person=True)
    record, waiting = context.record, partial(_await_answer, context, state, wait)
    await while_telling(context.frame, record, wait, str(record.resumes + 1), waiting)
    if (answer := state.answer) is None:
        assert timeout is not None
        message = f"nobody answered within {format_duration(timeout)}"
        raise context.failure("approval_timeout", message)
    output = {"by": answer.by or None, "comment": answer.comment or None}
    if answer.rejected:
        who = f" by {answer.by}" if answer.by else ""
        why = f": {answer.comment}" if answer.comment else ""
        raise context.failure("approval_rejected", f"rejected{who}{why}", output)
    return output


async def _await_answer(context: StepContext, state: ApprovalState, wait: Wait) -> None:
    try:
        await context.wait(wait, lambda: state.answer is not None)
    except Interrupted:
        # A notice in flight may delay the step's end, and an answer would count for nothing.
        context.record.status, context.record.wait = "running", None
        context.save()
        raise
