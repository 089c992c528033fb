"""`on_needs_person`: steps that tell someone, beside the wait that they tell of."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine.state import StepRecord, Wait
from surefoot_server.engine.walk import (
    ActiveRun,
    Cancellation,
    Exit,
    Failure,
    Frame,
    Interrupted,
    Level,
)
from surefoot_server.secrets import Question


async def while_telling(
    frame: Frame,
    step: StepRecord,
    wait: Wait,
    occasion: str,
    waiting: Callable[[], Awaitable[None]],
) -> None:
    """Does the `waiting`. `occasion` sets it apart from the step's other needs.

    Call it even if the wait is over, since an earlier walk may have left an attempt in flight.
    """
    walk, runs = frame.run.walk, [run for run in frame.run.lineage if run.flow.on_needs_person]
    if not runs or frame.duty == "notice":
        return await waiting()
    level = Level.NONE

    async def wait_and_call_off() -> None:
        nonlocal level
        try:
            await waiting()
        finally:
            # Nobody need be told any more, but only a cancellation stops what is on its way.
            is_cancelled = frame.cancellation.requested() is Level.CANCEL
            level = Level.CANCEL if is_cancelled else Level.DRAIN
            walk.notify()

    links = walk.ports.links
    url = links.to_run(step.root)
    if wait.reason == "approval":
        token = links.sign(Question(step.root, step.position, step.resumes))
        walk.state.secrets.also_mask([token])  # Or all who may read the run could approve.
        url = links.to_approval(token)
    need = {"kind": wait.reason, "path": step.path, "message": wait.message, "url": url}
    cancellation = Cancellation(requested=lambda: level)
    telling = partial(tell, frame, runs, need, step.tries, occasion, cancellation)
    branches: list[Callable[[], Awaitable[None]]] = [wait_and_call_off, telling]
    for result in await frame.run.together(branches):
        if isinstance(result, Exit):
            raise result
    return None


async def tell(
    outer: Frame,
    runs: Sequence[ActiveRun],
    need: dict[str, Json],
    tries: str,
    occasion: str,
    cancellation: Cancellation,
) -> None:
    """Runs each run's `on_needs_person`. For one path, `tries` and `occasion`, it does so once."""
    walk = outer.run.walk
    for run in runs:
        record, began = run.record, walk.ports.clock.now()
        path = need["path"].removeprefix(record.prefix)
        frame = Frame(
            outer.run.stand_in(record, run.flow, run.inputs, 0),
            outer.run_step,
            cancellation.also(lambda: Level.CANCEL if walk.state.missing_key else Level.NONE),
            tries=f"{tries} {record.prefix}{need['kind']}-{path}:{occasion}".lstrip(),
            locals={"need": need | {"path": path}},
        )
        frame.set_aside("notice")
        frame.salt = f" {frame.tries}"
        try:
            await frame.run_steps(run.flow.on_needs_person)
        except Interrupted:
            pass
        except Failure as failure:
            if any((step.ended_at or 0) >= began for step in frame.nodes.values()):
                run.log("error", f"on_needs_person failed: {failure.error.code}: {failure}")
