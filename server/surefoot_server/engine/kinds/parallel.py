"""`parallel`."""

import asyncio
from collections.abc import Sequence
from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine.state import ParallelState
from surefoot_server.engine.walk import (
    Exit,
    Failure,
    Frame,
    Interrupted,
    Level,
    StepContext,
    Stopped,
)
from surefoot_server.flows.model import Parallel, Steps


async def run_parallel(context: StepContext) -> Json:
    parallel, state = context.step.body, context.record.state(ParallelState)
    assert isinstance(parallel, Parallel)
    cancellation = context.frame.cancellation.also(
        lambda: Level.DRAIN if state.halted else Level.NONE
    )

    async def run_branch(frame: Frame, steps: Steps) -> Json:
        frame.cancellation, frame.place = cancellation, "branch"
        try:
            return await frame.run_steps(steps)
        except Failure as failure:
            if failure.reach != "other_branches":
                await asyncio.sleep(0)  # The other branches get to start their first steps.
                if not state.halted:
                    state.halted = True
                    context.save()
                    context.walk.notify()
            raise

    frames = [context.frame.child() for _ in parallel.branches]
    pairs = zip(frames, parallel.branches.values(), strict=True)
    results = await context.run.together([partial(run_branch, *pair) for pair in pairs])
    for frame in frames:
        context.frame.nodes.update(frame.nodes)
        context.frame.propagated.add_flags(frame.propagated)
    raise_first([result for result in results if isinstance(result, Exit)])
    outputs = [await context.state.load(result) for result in results]
    output = dict(zip(parallel.branches, outputs, strict=True))
    return await context.keep(output, context.values.measure(output))


def raise_first(exits: Sequence[Exit]) -> None:
    """Leaves as the first branch or iteration that failed did. Nothing else hides a failure."""
    if failures := [early for early in exits if isinstance(early, Failure)]:
        stops = any(failure.reach == "stop" for failure in failures)
        raise Failure(failures[0].error, "stop" if stops else "propagate")
    if any(isinstance(early, Stopped) for early in exits):
        raise Stopped
    if exits:
        cut = (early.step for early in exits if isinstance(early, Interrupted) and early.step)
        raise Interrupted(next(cut, None))
