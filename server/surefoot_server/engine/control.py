"""The kinds of step that the engine runs by itself, but for loops and subflows."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.exits import Exit, Failure, Interrupted, Stopped
from surefoot_server.engine.frames import Frame
from surefoot_server.engine.halts import Level
from surefoot_server.engine.records import Attempt, Wait
from surefoot_server.engine.visits import Visit
from surefoot_server.expressions import UNSET, Value
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Approval, Fail, If, Parallel, Scope, Steps, Transform


async def run_transform(visit: Visit) -> Json:
    transform = visit.step.body
    assert isinstance(transform, Transform)
    if inputs := await visit.inputs():
        visit.show_inputs(visit.dump(inputs))
    await visit.duration("timeout", visit.step.timeout)
    output = await visit.config(transform.value)
    if output is UNSET:
        message = "the transform gave undefined; add `?? null` if that is meant"
        raise visit.failure("expression_error", message)
    visit.dump(output)
    visit.end_attempt(visit.begin_attempt(None))
    return output


async def run_if(visit: Visit) -> Json:
    choice, record = visit.step.body, visit.record
    assert isinstance(choice, If)
    if record.took_then is None:
        record.took_then = await visit.test(choice.when)
        visit.save()
    return await visit.frame.run_steps(choice.then if record.took_then else choice.otherwise)


async def run_scope(visit: Visit) -> Json:
    scope = visit.step.body
    assert isinstance(scope, Scope)
    if not visit.attempts and (inputs := await visit.inputs()):
        visit.show_inputs(visit.dump(inputs))
    return await one_try(visit, lambda frame, _: frame.run_steps(scope.steps))


async def one_try(visit: Visit, work: Callable[[Frame, Attempt], Awaitable[Json]]) -> Json:
    """One try of a scope or a subflow, under its `timeout`."""
    attempt = visit.attempt or await _begin_try(visit)
    frame = visit.frame.child()
    frame.halt = frame.halt.until(attempt.deadline)
    frame.mark_try(visit.step.id, attempt.continues)
    try:
        try:
            output = await work(frame, attempt)
        except Interrupted:
            if attempt.deadline is None or visit.halted(Level.DRAIN):
                raise
            limit = format_duration(attempt.deadline - attempt.started_at)
            raise visit.failure("timeout", f"the try did not finish within {limit}") from None
    except Exit as early:
        visit.frame.absorb(frame)
        visit.end_attempt(attempt, early.error if isinstance(early, Failure) else None)
        raise
    visit.frame.absorb(frame)
    visit.end_attempt(attempt)
    return output


async def _begin_try(visit: Visit) -> Attempt:
    earlier = visit.record.attempts[-1:]
    attempt = visit.begin_attempt(await visit.duration("timeout", visit.step.timeout))
    # A resume goes on with the try that failed, so that its successes stand.
    resumed = earlier and earlier[0].retry_at is None
    attempt.continues = earlier[0].continues if resumed else attempt.number
    return attempt


async def run_parallel(visit: Visit) -> Json:
    parallel, record = visit.step.body, visit.record
    assert isinstance(parallel, Parallel)
    halt = visit.frame.halt.also(lambda: Level.DRAIN if record.halted else Level.NONE)

    async def run_branch(frame: Frame, steps: Steps) -> Json:
        frame.halt, frame.place = halt, "branch"
        try:
            return await frame.run_steps(steps)
        except Failure as failure:
            if failure.reach != "other_branches":
                await asyncio.sleep(0)  # The other branches get to start their first steps.
                if not record.halted:
                    record.halted = True
                    visit.save()
                    visit.run.walk.poke()
            raise

    frames = [visit.frame.child() for _ in parallel.branches]
    results = await visit.run.together(
        [
            partial(run_branch, *pair)
            for pair in zip(frames, parallel.branches.values(), strict=True)
        ]
    )
    for frame in frames:
        visit.frame.nodes.update(frame.nodes)
        visit.frame.effects.add_flags(frame.effects)
    raise_first([result for result in results if isinstance(result, Exit)])
    output = dict(zip(parallel.branches, results, strict=True))
    visit.measure(output)
    return output


def raise_first(exits: Sequence[Exit]) -> None:
    """Leaves as the first branch or iteration that failed did. Nothing else hides a failure."""
    if failures := [early for early in exits if isinstance(early, Failure)]:
        stops = any(failure.reach == "stop" for failure in failures)
        raise Failure(failures[0].error, "stop" if stops else "propagate")
    if exits:
        raise Stopped if any(isinstance(early, Stopped) for early in exits) else Interrupted


async def run_approval(visit: Visit) -> Json:
    approval, record = visit.step.body, visit.record
    assert isinstance(approval, Approval)
    message = visit.world.secrets.mask_text(await _text(visit, approval.message, "message"))
    visit.show_inputs("{}", data.dump({"message": message}))
    timeout = await visit.duration("timeout", approval.timeout)
    if timeout is not None and record.deadline is None:
        record.deadline = round(visit.world.clock.now() + timeout, 3)

    wait = Wait("approval", until=record.deadline, message=message, needs_person=True)
    await visit.wait(wait, lambda: record.answer is not None)
    if record.answer is None:
        assert timeout is not None
        raise visit.failure(
            "approval_timeout", f"nobody answered within {format_duration(timeout)}"
        )
    answer = {"by": record.answer["by"], "comment": record.answer["comment"]}
    if record.answer["rejected"]:
        who = f" by {answer['by']}" if answer["by"] else ""
        why = f": {answer['comment']}" if answer["comment"] else ""
        raise visit.failure("approval_rejected", f"rejected{who}{why}", answer)
    return answer


async def run_fail(visit: Visit) -> Json:
    fail = visit.step.body
    assert isinstance(fail, Fail)
    code = visit.world.secrets.mask_text(await _text(visit, fail.code, "code"))
    raise visit.failure(code, await _text(visit, fail.message, "message"))


async def _text(visit: Visit, value: Value, label: str) -> str:
    text = await visit.resolve(value, label)
    if text is UNSET:
        raise visit.failure("expression_error", f"the {label} is undefined")
    return text if isinstance(text, str) else visit.dump(text)
