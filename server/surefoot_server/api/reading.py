"""The calls that read runs. They show what is on disk, and nothing that a crash could take back."""

import asyncio
import heapq
from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import Any, get_args

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1 import run_pb2
from surefoot_server.api import fields
from surefoot_server.api.views import Views
from surefoot_server.engine.commands import Commands
from surefoot_server.engine.records import RunRecord, RunStatus
from surefoot_server.problems import refusal
from surefoot_server.store.history import History, StoredRun, StoredStep
from surefoot_server.store.store import Store

_MOST_PATHS = 5000
_CHANGES_AT_ONCE = 200
# However fast a run changes, a watcher costs it no more than this many reads.
_WATCH_PAUSE = 0.02


class Reading:
    def __init__(self, store: Store, commands: Commands, views: Views) -> None:
        self._store = store
        self._history = History(store.database)
        self._commands = commands
        self._views = views

    async def GetRun(self, request: pb.GetRunRequest) -> pb.GetRunResponse:
        run_id = fields.text(request, "run_id", required=True)
        if request.wait:
            await self.settled(self._commands.run(run_id))
        with self._history.snapshot():
            stored = self._find(run_id, request.brief)
            response = pb.GetRunResponse(
                run=self._views.run(stored), cursor=self._history.last_change(stored.record.root)
            )
            if not request.omit_steps:
                steps = self._steps(stored.record, pb.ListStepsRequest(brief=request.brief))
                response.steps.extend(steps.steps)
                response.next_page_token = steps.next_page_token
        return response

    async def ListRuns(self, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        found = self._history.runs(
            fields.text(request, "flow"),
            fields.choice(request, "status", get_args(RunStatus)),
            _needs(request),
            before=self._run_token(request),
        )
        runs, token = fields.page(
            request.page_size, found, self._views.run, lambda run: History.run_token(run.record)
        )
        return pb.ListRunsResponse(runs=runs, next_page_token=token)

    async def ListSteps(self, request: pb.ListStepsRequest) -> pb.ListStepsResponse:
        if len(request.paths) > _MOST_PATHS:
            raise fields.invalid("paths", f"the limit is {_MOST_PATHS:,}")
        return self._steps(self._named(request), request)

    async def ListIterations(self, request: pb.ListIterationsRequest) -> pb.ListIterationsResponse:
        run, path = self._named(request), fields.text(request, "path", required=True)
        tries = list(self._history.steps(run, 0, [path], brief=True))
        if not tries or tries[-1].record.kind != "loop":
            raise refusal("unknown_step", f"run {run.id} has not reached a loop '{path}'")
        start = fields.number_token(request, min(request.from_index, 2**62))
        found = self._history.iterations(tries[-1].record, start, request.failed_only)
        iterations, token = fields.page(
            request.page_size, found, self._views.iteration, lambda last: last.index + 1
        )
        return pb.ListIterationsResponse(iterations=iterations, next_page_token=token)

    async def ListLogs(self, request: pb.ListLogsRequest) -> pb.ListLogsResponse:
        run = self._named(request)
        found = self._history.logs(run, fields.number_token(request), fields.text(request, "path"))
        entries, token = fields.page(
            request.page_size, found, lambda log: self._views.log(run, log[1]), lambda log: log[0]
        )
        return pb.ListLogsResponse(entries=entries, next_page_token=token)

    async def ReadResult(self, request: pb.ReadResultRequest) -> pb.ReadResultResponse:
        result_id = fields.text(request, "result_id", required=True)
        page = self._history.page(result_id, fields.number_token(request))
        if page is None:
            raise refusal("unknown_result", f"there is no such page of a result '{result_id}'")
        return pb.ReadResultResponse(
            items_json=self._views.json(page.items_json),
            next_page_token="" if page.is_last else str(page.start + page.count),
            large_results=page.large.split(),
        )

    async def WatchRun(self, request: pb.WatchRunRequest) -> AsyncIterator[pb.WatchRunResponse]:
        run, store = self._named(request), self._store
        cursor, changed, last = request.cursor, asyncio.Event(), None
        if cursor > self._history.last_change(run.root):
            cursor = 0  # It is from before a restore, and would hide all changes up to it.
        await self._adopt(run)
        with (
            store.run_changes.watch(run.root, changed),
            store.step_changes.watch(run.root, changed),
        ):
            while True:
                changed.clear()
                with self._history.snapshot():
                    update = self._changes(run, cursor, request)
                caught_up, cursor = update.HasField("run"), update.cursor
                if update.steps or update.logs or update.run != last:
                    yield update
                if update.run.HasField("ended_at"):
                    return
                if caught_up:
                    last = update.run
                    await asyncio.sleep(_WATCH_PAUSE)
                    await changed.wait()

    def show(self, run_id: str) -> run_pb2.Run:
        return self._views.run(self._find(run_id))

    async def settled(self, run: RunRecord) -> None:
        """Waits until the run has ended or needs a person, and that is on disk."""
        changed = asyncio.Event()
        await self._adopt(run)
        with self._store.run_changes.watch(run.root, changed):
            while not (_is_settled(run) and self._store.is_written(run)):
                await changed.wait()
                changed.clear()

    async def _adopt(self, run: RunRecord) -> None:
        if self._commands.scheduler.solo:
            self._commands.scheduler.adopt(self._commands.run(run.root))
            await self._store.commit()

    def _changes(
        self, run: RunRecord, cursor: int, request: pb.WatchRunRequest
    ) -> pb.WatchRunResponse:
        steps = ((s.change, s) for s in self._history.changed_steps(run, cursor, request.brief))
        logs = self._history.logs(run, cursor) if request.logs else ()
        update, room = pb.WatchRunResponse(cursor=cursor), fields.PAGE_BYTES
        changes: Iterable[tuple[int, Any]] = heapq.merge(steps, logs, key=lambda change: change[0])
        for count, (number, change) in enumerate(changes):
            is_step = isinstance(change, StoredStep)
            shown: Any = self._views.step(run, change) if is_step else self._views.log(run, change)
            room -= shown.ByteSize()
            if count == _CHANGES_AT_ONCE or (count and room < 0):
                return update
            (update.steps if is_step else update.logs).append(shown)
            update.cursor = number
        shown = self._views.run(self._find(run.id, request.brief))
        if shown.ByteSize() <= room or update.cursor == cursor:
            update.run.CopyFrom(shown)
        return update

    def _steps(self, run: RunRecord, request: pb.ListStepsRequest) -> pb.ListStepsResponse:
        after = fields.number_token(request)
        found = self._history.steps(run, after, request.paths, _needs(request), request.brief)
        steps, token = fields.page(
            request.page_size, found, partial(self._views.step, run), lambda s: s.record.position
        )
        return pb.ListStepsResponse(steps=steps, next_page_token=token)

    def _named(
        self,
        request: pb.ListStepsRequest
        | pb.ListIterationsRequest
        | pb.ListLogsRequest
        | pb.WatchRunRequest,
    ) -> RunRecord:
        return self._find(fields.text(request, "run_id", required=True), brief=True).record

    def _find(self, run_id: str, brief: bool = False) -> StoredRun:
        stored = self._history.run(run_id, brief)
        if stored is None:
            raise refusal("unknown_run", f"there is no run '{run_id}'")
        return stored

    @staticmethod
    def _run_token(request: pb.ListRunsRequest) -> str:
        token = fields.text(request, "page_token")
        if token and not token.partition(" ")[0].isdecimal():
            raise fields.invalid("page_token", "it is not one that this list gave")
        return token


def _needs(request: pb.ListRunsRequest | pb.ListStepsRequest) -> list[str]:
    return ["reconcile"] * request.to_reconcile + ["approval"] * request.to_approve


def _is_settled(run: RunRecord) -> bool:
    return run.ended_at is not None or (run.needs_person and not run.cancelling)
