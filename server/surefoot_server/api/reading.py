"""The calls that read runs. They show what is on disk, and nothing that a crash could take back."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, get_args

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1 import run_pb2
from surefoot_server import data
from surefoot_server.api import authorization, fields, views
from surefoot_server.api.authentication import CALLER
from surefoot_server.engine import Engine
from surefoot_server.engine.state import Permit, RunRecord, RunStatus, StepRecord
from surefoot_server.problems import refusal
from surefoot_server.store import RunFilter, SqlStore, StoredRun
from surefoot_server.store.rows import MOST_INDEXED

_MOST_PATHS = 5000
_MOST_LABELS = 32
# A search that still passes over runs after this long answers with a short page.
_SEARCH_SECONDS = 0.04
_CHANGES_AT_ONCE = 200
# However fast a run changes, a watcher costs it no more than this many reads.
_WATCH_PAUSE = 0.02


class Reading:
    def __init__(self, store: SqlStore, engine: Engine) -> None:
        self._store = store
        self._history = store.history
        self._engine = engine

    async def GetRun(self, request: pb.GetRunRequest) -> pb.GetRunResponse:
        run = await self._named(request)
        if request.wait:
            await self._settled(run.id, run.root, brief=True)
        # Taken first, so a watcher may hear of a change twice but misses none.
        cursor = await self._history.last_change(run.root)
        stored = await self._find(run.id, request.brief)
        response = pb.GetRunResponse(run=views.run(stored), cursor=cursor)
        if request.with_vars:
            own, servers = data.load(await self._history.variables(run.root))
            response.vars_json = self._engine.ports.secrets.masker.json(data.dump(servers | own))
        if not request.omit_steps:
            steps = await self._steps(run, pb.ListStepsRequest(brief=request.brief))
            response.steps.extend(steps.steps)
            response.next_page_token = steps.next_page_token
        return response

    async def ListRuns(self, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        found = self._history.runs(run_filter(request), fields.id_token(request), request.page_size)
        stops_at, stopped_after = time.monotonic() + _SEARCH_SECONDS, ""

        async def in_time() -> AsyncIterator[StoredRun]:
            nonlocal stopped_after
            async for item in found:
                if isinstance(item, StoredRun):
                    yield item
                elif time.monotonic() >= stops_at:
                    stopped_after = item
                    return

        runs, token = await fields.page(
            request.page_size, in_time(), views.run, lambda it: it.record.id
        )
        return pb.ListRunsResponse(runs=runs, next_page_token=token or stopped_after)

    async def ListSteps(self, request: pb.ListStepsRequest) -> pb.ListStepsResponse:
        if len(request.paths) > _MOST_PATHS:
            raise fields.invalid("paths", f"the limit is {_MOST_PATHS:,}")
        return await self._steps(await self._named(request), request)

    async def ListIterations(self, request: pb.ListIterationsRequest) -> pb.ListIterationsResponse:
        run, path = await self._named(request), fields.text(request, "path", required=True)
        loop = await self._step(run, path, fields.tries(request))
        if loop is None or loop.kind != "loop":
            raise refusal("unknown_step", f"run {run.id} has not reached a loop '{path}'")
        start = fields.number_token(request, min(request.from_index, 2**62))
        found = self._history.iterations(
            loop.loop.id if loop.loop else "", start, request.failed_only
        )
        iterations, token = await fields.page(
            request.page_size, found, views.iteration, lambda last: last.index + 1
        )
        return pb.ListIterationsResponse(iterations=iterations, next_page_token=token)

    async def ListLogs(self, request: pb.ListLogsRequest) -> pb.ListLogsResponse:
        run, path, tries = await self._named(request), fields.text(request, "path"), None
        if path:
            if (step := await self._step(run, path, fields.tries(request))) is None:
                raise refusal("unknown_step", f"run {run.id} has not reached a step '{path}'")
            tries = step.tries if request.HasField("tries") else None
        after = fields.number_token(request)
        found = self._history.logs(run, after, path, tries, newest_first=request.newest_first)
        entries, token = await fields.page(
            request.page_size, found, lambda log: views.log(run, log[1]), lambda log: log[0]
        )
        return pb.ListLogsResponse(entries=entries, next_page_token=token)

    async def ReadResult(self, request: pb.ReadResultRequest) -> pb.ReadResultResponse:
        result_id = fields.text(request, "result_id", required=True)
        page = await self._history.page(result_id, fields.number_token(request))
        if page is None:
            raise refusal("unknown_result", f"there is no such page of a result '{result_id}'")
        return pb.ReadResultResponse(
            items_json=page.items_json,
            next_page_token="" if page.is_last else str(page.start + page.count),
            large_results=page.large.split(),
            masked=page.has_secret,
        )

    async def WatchRun(self, request: pb.WatchRunRequest) -> AsyncIterator[pb.WatchRunResponse]:
        run, store = await self._named(request), self._store
        cursor, changed, last = request.cursor, asyncio.Event(), None
        if cursor > await self._history.last_change(run.root):
            cursor = 0  # It is from before a restore, and would hide all changes up to it.
        await self._engine.follow(run.root)
        with store.watch(f"run {run.root}", changed), store.watch(f"steps {run.root}", changed):
            while True:
                changed.clear()
                update = await self._changes(run, cursor, request)
                caught_up, cursor = update.HasField("run"), update.cursor
                if update.steps or update.logs or (caught_up and update.run != last):
                    yield update
                if update.run.HasField("ended_at"):
                    return
                if caught_up:
                    last = update.run
                    await asyncio.sleep(_WATCH_PAUSE)
                    await changed.wait()

    async def show(self, run_id: str, wait: bool = False) -> run_pb2.Run:
        """For a request that has been carried out. An error now would read as a refusal of it."""
        try:
            return await self._show(run_id, wait)
        except OSError:
            import tenacity

            retrying = tenacity.AsyncRetrying(
                retry=tenacity.retry_if_exception_type(OSError),
                wait=tenacity.wait_exponential(multiplier=0.05, max=1),
            )
            shown: run_pb2.Run = await retrying(self._show, run_id, wait)
            return shown

    async def permit_of(self, request: pb.SendEventRequest) -> Permit:
        """The place that the step which the request names would have in a queue."""
        run, path = await self._named(request), fields.text(request, "path", required=True)
        if (step := await self._step(run, path, fields.tries(request))) is None:
            raise refusal("unknown_step", f"run {run.id} has not reached a step '{path}'")
        return Permit(step.root, step.holder)

    async def _show(self, run_id: str, wait: bool) -> run_pb2.Run:
        return views.run(await (self._settled(run_id, run_id) if wait else self._find(run_id)))

    async def _settled(self, run_id: str, root: str, brief: bool = False) -> StoredRun:
        """Waits until the run has ended or needs a person."""
        changed = asyncio.Event()
        await self._engine.follow(root)
        with self._store.watch(f"run {root}", changed):
            while True:
                if not self._engine.is_under_way(run_id):
                    stored = await self._find(run_id, brief)
                    if _is_settled(stored.record):
                        return stored
                await changed.wait()
                changed.clear()

    async def _changes(
        self, run: RunRecord, cursor: int, request: pb.WatchRunRequest
    ) -> pb.WatchRunResponse:
        # The run is read first, so no change that came before its end can follow it.
        shown_run = views.run(await self._find(run.id, request.brief))
        until = await self._history.last_change(run.root)
        steps = self._history.changed_steps(run, cursor, until, request.brief)
        logs = self._history.logs(run, cursor, until=until if request.logs else 0)
        step, log = await anext(steps, None), await anext(logs, None)
        update, room = pb.WatchRunResponse(cursor=cursor), fields.PAGE_BYTES
        while step or log:
            shown: Any
            if step and not (log and log[0] < step.change):
                change, shown, into = step.change, views.step(run, step), "steps"
                step = await anext(steps, None)
            elif log:
                change, shown, into = log[0], views.log(run, log[1]), "logs"
                log = await anext(logs, None)
            room -= shown.ByteSize()
            count = len(update.steps) + len(update.logs)
            if count == _CHANGES_AT_ONCE or (count and room < 0):
                return update
            getattr(update, into).append(shown)
            update.cursor = change
        if shown_run.ByteSize() <= room or update.cursor == cursor:
            update.run.CopyFrom(shown_run)
        return update

    async def _steps(self, run: RunRecord, request: pb.ListStepsRequest) -> pb.ListStepsResponse:
        after = fields.number_token(request)
        found = self._history.steps(run, after, request.paths, _needs(request), request.brief)
        steps, token = await fields.page(
            request.page_size, found, partial(views.step, run), lambda it: it.record.position
        )
        return pb.ListStepsResponse(steps=steps, next_page_token=token)

    async def _step(self, run: RunRecord, path: str, tries: str | None) -> StepRecord | None:
        """The record with these tries, as the run shows them, or else the last."""
        found = [it.record async for it in self._history.steps(run, paths=[path], brief=True)]
        meant = [step for step in found if tries in (None, run.relative_tries(step.tries))]
        return meant[-1] if meant else None

    async def _named(self, request: Any) -> RunRecord:
        return (await self._find(fields.text(request, "run_id", required=True), brief=True)).record

    async def _find(self, run_id: str, brief: bool = False) -> StoredRun:
        stored = await self._history.run(run_id, brief)
        if stored is None:
            raise refusal("unknown_run", f"there is no run '{run_id}'")
        return stored


def run_filter(request: pb.ListRunsRequest) -> RunFilter:
    """What the request asks for, of the runs that the caller may see."""
    token = CALLER.get().token
    if flow := fields.text(request, "flow"):
        authorization.check_flow(flow)
    if len(request.labels) > _MOST_LABELS:
        raise fields.invalid("labels", f"the limit is {_MOST_LABELS}")
    return RunFilter(
        flow,
        fields.text(request, "flow_contains"),
        fields.choice(request, "status", get_args(RunStatus)),
        _needs(request),
        dict(request.labels),
        fields.time(request, "since"),
        fields.time(request, "until"),
        request.error[:MOST_INDEXED],
        request.needs_person,
        request.to_attend,
        token.flows,
        authorization.only_runs_of(token),
    )


def _needs(request: pb.ListRunsRequest | pb.ListStepsRequest) -> list[str]:
    return ["reconcile"] * request.to_reconcile + ["approval"] * request.to_approve


def _is_settled(run: RunRecord) -> bool:
    return run.ended_at is not None or (
        run.needs_person and (bool(run.waits) or not run.cancelling)
    )
