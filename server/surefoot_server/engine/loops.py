"""Loops. Only one wave and one page of items are in memory at a time."""

from collections import Counter
from dataclasses import replace
from functools import partial

from surefoot_server import data
from surefoot_server.data import Json, LargeList
from surefoot_server.engine.control import raise_first
from surefoot_server.engine.exits import Exit, Failure
from surefoot_server.engine.frames import Frame
from surefoot_server.engine.records import Iteration, LoopProgress
from surefoot_server.engine.visits import Visit
from surefoot_server.engine.world import Records
from surefoot_server.expressions import UNSET
from surefoot_server.flows.model import Loop

_SQL_KEYS = {"rows", "columns", "row_count"}
_HOLDERS = {"if", "scope", "parallel"}
_ITEM_SHOWN = 200


class _Items:
    """A list, large or not, to be read in rising order."""

    def __init__(self, records: Records, source: list[Json] | range | LargeList) -> None:
        self._records = records
        self._source = source
        self._page: list[Json] = []
        self._page_start = 0
        self.length = source.length if isinstance(source, LargeList) else len(source)

    def __getitem__(self, index: int) -> Json:
        if not isinstance(self._source, LargeList):
            return self._source[index]
        if index >= self._page_start + len(self._page):
            self._page, self._page_start = self._records.items(self._source, index), index
        return self._page[index - self._page_start]


async def run_loop(visit: Visit) -> Json:
    loop = visit.step.body
    assert isinstance(loop, Loop)
    items = _Items(visit.world.records, await _source(visit, loop))
    if visit.record.loop is None:
        total = None if loop.mode == "while" else items.length
        visit.record.loop = LoopProgress(total, loop.at_once)
    return await _Waves(visit, loop, items, visit.record.loop).run()


async def _source(visit: Visit, loop: Loop) -> list[Json] | range | LargeList:
    if loop.items is None:
        return range(loop.max_iterations)
    items = await visit.config(loop.items)
    if isinstance(items, dict) and "rows" in items and items.keys() <= _SQL_KEYS:
        items = items["rows"]
    if not isinstance(items, list | LargeList):
        found = "undefined" if items is UNSET else data.type_name(items)
        message = f"the loop's items must be a list, not {found}"
        if isinstance(items, dict) and "body" in items and "status" in items:
            message += ": what an `http` step fetched is in its output's `body`"
        raise visit.failure("loop_items_not_list", message)
    return items


class _Waves:
    """Goes on from the last wave that is known to be done."""

    def __init__(self, visit: Visit, loop: Loop, items: _Items, progress: LoopProgress) -> None:
        self.visit = visit
        self.records = visit.world.records
        self.loop = loop
        self.items = items
        self.progress = progress
        self.length = progress.done
        self.size = progress.done_bytes
        self.previous: Json = None
        self.counts = progress.counts = Counter(progress.done_counts)
        visit.frame.effects = replace(progress.done_effects, vars={})
        # The first failure, and the exits of the wave that ends the loop.
        self.exits: list[Exit] = []
        self.broken = False
        self.stopped = False

    async def run(self) -> Json:
        visit, progress = self.visit, self.progress
        visit.save()
        visit.run.walk.passed += progress.done
        if progress.done and self.loop.mode != "parallel":
            self.previous = self.records.items(await self._outputs(), progress.done - 1)[0]
        while self.length < self.items.length and not (self.stopped or self.broken):
            await self._wave(range(self.length, self.items.length)[: self.loop.at_once])
            if not (self.exits or self.stopped):
                progress.done, progress.done_bytes = self.length, self.size
                progress.done_counts = dict(self.counts)
                progress.done_effects = replace(visit.frame.effects)
            visit.save()

        raise_first(self.exits)
        if self.loop.mode == "while" and not self.stopped:
            message = f"stop_when was still false after {self.length:,} iterations"
            raise visit.failure("loop_limit_reached", message)
        outputs = await self._outputs()
        if self.size > data.LARGE_BYTES:
            return outputs
        items = _Items(self.records, outputs)
        return [items[index] for index in range(self.length)]

    async def _outputs(self) -> LargeList:
        await self.records.commit()
        return self.records.loop_output(self.visit.record, self.length)

    async def _wave(self, indexes: range) -> None:
        """Runs iterations together, then judges them in order, so that timing changes nothing."""
        started = [self._start(index) for index in indexes]
        results = await self.visit.run.together([partial(self._iterate, *one) for one in started])
        effects = self.visit.frame.effects
        for (frame, iteration), result in zip(started, results, strict=True):
            effects.unknown |= frame.effects.unknown
            if self.stopped:
                self.counts[iteration.status] -= 1
                self._save(replace(iteration, status="dropped"))
                continue
            effects.add_flags(frame.effects)
            self.length += 1
            self.previous = iteration.output
            if isinstance(result, Exit):
                self._note(result)
            elif not self.broken:
                await self._keep(frame, iteration)

    async def _keep(self, frame: Frame, iteration: Iteration) -> None:
        output, stop_when = iteration.output, self.loop.stop_when
        try:
            self.size += self.visit.measure(output) + 1
            if stop_when:  # As of the iteration's end, so that every walk gets the same answer.
                now = iteration.ended_at
                self.stopped = await self.visit.test(stop_when, frame, now, result=output)
        except Failure as failure:
            self._note(failure)

    def _note(self, early: Exit) -> None:
        goes_on = isinstance(early, Failure) and early.reach == "other_branches"
        self.broken |= not goes_on
        if not (goes_on and any(isinstance(known, Failure) for known in self.exits)):
            self.exits.append(early)

    def _start(self, index: int) -> tuple[Frame, Iteration]:
        visit, item = self.visit, self.items[index]
        frame = visit.frame.child()
        frame.indexes, frame.place = f"{frame.indexes}[{index}]", "loop"
        frame.bind(
            item=item,
            index=index,
            iter={"value": item, "index": index},
            previous=self.previous,
            loops={**frame.locals.get("loops", {}), visit.step.id: {"item": item, "index": index}},
        )
        shown = visit.world.secrets.mask_json(data.sketch(item))[:_ITEM_SHOWN]
        iteration = Iteration(index, shown, visit.world.clock.now())
        self._save(iteration)
        return frame, iteration

    async def _iterate(self, frame: Frame, iteration: Iteration) -> Json:
        try:
            iteration.output = await frame.run_steps(self.loop.steps)
        except Exit as early:
            self._end(frame, iteration, "failed" if isinstance(early, Failure) else "cancelled")
            raise
        self._end(frame, iteration, _status(frame))
        return iteration.output

    def _end(self, frame: Frame, iteration: Iteration, status: str) -> None:
        # The steps know the true times, even if this walk only passed over their records.
        steps, now = frame.nodes.values(), self.visit.world.clock.now()
        iteration.started_at = min((step.started_at for step in steps), default=now)
        iteration.ended_at = max((step.ended_at or now for step in steps), default=now)
        iteration.status = status
        self.counts[status] += 1
        self._save(iteration)
        self.visit.save()

    def _save(self, iteration: Iteration) -> None:
        self.records.save_iteration(self.visit.record, iteration)


def _status(frame: Frame) -> str:
    if frame.effects.tolerated:
        return "failed"
    statuses = {
        step.status
        for step in frame.nodes.values()
        if step.kind not in _HOLDERS or step.status == "skipped"
    }
    if statuses == {"skipped"}:
        return "skipped"
    return "cached" if statuses - {"skipped"} == {"cached"} else "ok"
