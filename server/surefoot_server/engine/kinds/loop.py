"""`loop`. Iterations run in waves, and only one wave is in memory at a time."""

from dataclasses import replace
from functools import partial

from surefoot_server import data
from surefoot_server.data import Json, LargeList
from surefoot_server.engine.kinds.loop_items import Items, open_loop, shown_item
from surefoot_server.engine.kinds.parallel import raise_first
from surefoot_server.engine.runs import undo_part
from surefoot_server.engine.state import (
    INLINE_BYTES,
    ITEM_SHOWN,
    Iteration,
    LoopState,
    Propagated,
    loop_output,
)
from surefoot_server.engine.walk import Exit, Failure, Frame, StepContext
from surefoot_server.flows.model import Loop

_CONTAINERS = {"if", "scope", "parallel"}


async def run_loop(context: StepContext) -> Json:
    loop = context.step.body
    assert isinstance(loop, Loop)
    return await _Waves(context, loop, *await open_loop(context, loop)).run()


class _Waves:
    """Goes on from the last wave that is known to be done."""

    def __init__(self, context: StepContext, loop: Loop, items: Items, progress: LoopState) -> None:
        self.context = context
        self.state = context.state
        self.loop = loop
        self.items = items
        self.progress = progress
        self.length = progress.done
        self.size = progress.done_bytes
        self.failures = progress.done_failures
        self.previous: Json = None
        self.counts = progress.counts = dict(progress.done_counts)
        self.propagated = context.frame.propagated = Propagated(
            tolerated=progress.done_tolerated, unknown=progress.done_unknown
        )
        # The first failure, and the exits of the wave that ends the loop.
        self.exits: list[Exit] = []
        self.broken = False
        self.stopped = False

    async def run(self) -> Json:
        context, progress = self.context, self.progress
        context.save()
        context.walk.passed += progress.done
        if progress.done and self.loop.mode != "parallel":
            self.previous = await Items(self.state, await self._outputs()).get(progress.done - 1)
        while self.length < self.items.length and not (self.stopped or self.broken):
            await self._wave(range(self.length, self.items.length)[: self.loop.at_once])
            if not (self.exits or self.stopped):
                progress.done, progress.done_bytes = self.length, self.size
                progress.done_counts, progress.done_failures = dict(self.counts), self.failures
                progress.done_tolerated = self.propagated.tolerated
                progress.done_unknown = self.propagated.unknown
            context.save()

        raise_first(self.exits)
        if self.loop.mode == "while" and not self.stopped:
            message = f"stop_when was still false after {self.length:,} iterations"
            raise context.failure("loop_limit_reached", message)
        outputs = await self._outputs()
        if self.size > data.LARGE_BYTES:
            return outputs
        stored = Items(self.state, outputs)
        return await context.keep([await stored.get(at) for at in range(self.length)], self.size)

    async def _outputs(self) -> LargeList:
        await self.state.commit()
        return loop_output(self.progress.id, self.length)

    async def _wave(self, indexes: range) -> None:
        """Runs iterations together, then judges them in order, so that timing changes nothing."""
        started = [self._start(index, await self.items.get(index)) for index in indexes]
        results = await self.context.run.together([partial(self._iterate, *it) for it in started])
        for (frame, iteration), result in zip(started, results, strict=True):
            self.context.frame.fresh |= frame.fresh
            self.propagated.unknown |= frame.propagated.unknown
            if self.stopped:
                self.counts[iteration.status] -= 1
                self._save(replace(iteration, status="dropped"))
                if isinstance(result, Failure):  # The loop goes on without it, as if tolerated.
                    await _undo(frame)
                continue
            if isinstance(result, Failure) and result.reach != "stop":
                result = await self._tolerate(frame, iteration, result)
            self.propagated.add_flags(frame.propagated)
            self.length += 1
            self.previous = iteration.output
            if isinstance(result, Exit):
                self._note(result)
            elif not self.broken:
                await self._keep(frame, iteration)

    async def _tolerate(self, frame: Frame, iteration: Iteration, failure: Failure) -> Exit | None:
        """Gives what the iteration is to count as having raised."""
        if (tolerate := self.loop.tolerate) is None:
            return failure
        allowed = tolerate if isinstance(tolerate, int) else int(tolerate * self.items.length)
        error, self.failures = failure.error, self.failures + 1
        if self.failures > allowed:
            message = f"more than {allowed:,} of {self.items.length:,} iterations failed, "
            message += f"the last with {error.code}: {error.message}"
            details = {"tolerated": allowed, "cause": error.as_data()}
            return self.context.failure("too_many_failures", message, details)
        await _undo(frame)
        iteration.output, frame.propagated.tolerated = {"error": error.as_data()}, True
        self._save(iteration)
        return None

    async def _keep(self, frame: Frame, iteration: Iteration) -> None:
        values, output, stop_when = self.context.values, iteration.output, self.loop.stop_when
        try:
            self.size += values.measure(output) + 1
            if stop_when:  # As of the iteration's end, so that every walk gets the same answer.
                now = iteration.ended_at
                self.stopped = await values.test(stop_when, "", frame, now, result=output)
        except Failure as failure:
            self._note(failure)

    def _note(self, early: Exit) -> None:
        goes_on = isinstance(early, Failure) and early.reach == "other_branches"
        self.broken |= not goes_on
        if not (goes_on and any(isinstance(known, Failure) for known in self.exits)):
            self.exits.append(early)

    def _start(self, index: int, item: Json) -> tuple[Frame, Iteration]:
        context = self.context
        frame = context.frame.child()
        frame.enter_iteration(context.step.id, index, item, self.previous)
        frame.part = f"{context.record.position}[{index}]/"
        iteration = Iteration(index, self._shown(item)[:ITEM_SHOWN], context.ports.clock.now())
        self._save(iteration)
        return frame, iteration

    async def _iterate(self, frame: Frame, iteration: Iteration) -> Json:
        try:
            iteration.output = await self.state.load(await frame.run_steps(self.loop.steps))
        except Exit as early:
            self._end(frame, iteration, "failed" if isinstance(early, Failure) else "cancelled")
            raise
        self._end(frame, iteration, _status(frame))
        return iteration.output

    def _end(self, frame: Frame, iteration: Iteration, status: str) -> None:
        # The steps know the true times, even if this walk only passed over their records.
        steps, now = frame.nodes.values(), self.context.ports.clock.now()
        iteration.started_at = min((step.started_at for step in steps), default=now)
        iteration.ended_at = max((step.ended_at or now for step in steps), default=now)
        iteration.status = status
        if status == "failed" and len(whole := self._shown(frame.locals["item"])) <= INLINE_BYTES:
            iteration.item = whole.ljust(ITEM_SHOWN + 1) if len(whole) == ITEM_SHOWN else whole
        self.counts[status] = self.counts.get(status, 0) + 1
        self._save(iteration)
        self.context.save()

    def _shown(self, item: Json) -> str:
        return shown_item(self.state, item)

    def _save(self, iteration: Iteration) -> None:
        self.state.save_iteration(self.progress, iteration)


async def _undo(iteration: Frame) -> None:
    await undo_part(iteration, min(step.position for step in iteration.nodes.values()) - 1)


def _status(frame: Frame) -> str:
    if frame.propagated.tolerated:
        return "failed"
    statuses = {
        step.status
        for step in frame.nodes.values()
        if step.kind not in _CONTAINERS or step.status == "skipped"
    }
    if statuses == {"skipped"}:
        return "skipped"
    return "cached" if statuses - {"skipped"} == {"cached"} else "ok"
