"""The calls that read runs."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime

from surefoot import values
from surefoot.calls.base import CallGroup, texts, timestamp
from surefoot.records import (
    Iteration,
    Json,
    LogEntry,
    Run,
    Step,
    Update,
)
from surefoot.rpc import MOST_PAGE_SIZE, Call, paged, streamed, unary
from surefoot.v1 import orchestrator_pb2 as api


class ReadingCalls(CallGroup):
    @unary
    def get_run(self, run_id: str, *, brief: bool = False) -> Call[Run]:
        """Reads a run as it is now. `brief` leaves out its inputs and output."""
        return Call(api.GetRunRequest(run_id=run_id, omit_steps=True, brief=brief), self._run)

    @unary
    def wait(self, run_id: str, *, timeout: float | None = None) -> Call[Run]:
        """Returns once a run has ended or needs a person. `timeout` leaves the run going."""
        request = api.GetRunRequest(run_id=run_id, omit_steps=True, wait=True)
        return Call(request, self._run, None if timeout is None else time.monotonic() + timeout)

    @paged
    def runs(
        self,
        *,
        flow: str | None = None,
        flow_contains: str = "",
        status: str | None = None,
        to_reconcile: bool = False,
        to_approve: bool = False,
        to_attend: bool = False,
        labels: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        error: str | None = None,
        needs_person: bool = False,
    ) -> Call[Iterable[Run]]:
        """Lists runs, newest first, without their inputs and outputs."""
        request = api.ListRunsRequest(
            flow=flow or "",
            flow_contains=flow_contains,
            to_attend=to_attend,
            status=status or "",
            labels=labels,
            since=timestamp(since),
            until=timestamp(until),
            error=error or "",
            needs_person=needs_person,
            to_reconcile=to_reconcile,
            to_approve=to_approve,
        )
        return Call(request, lambda page: map(self.record, page.runs), is_search=True)

    @paged
    def steps(
        self,
        run_id: str,
        *,
        paths: Iterable[str] = (),
        to_reconcile: bool = False,
        to_approve: bool = False,
        brief: bool = False,
    ) -> Call[Iterable[Step]]:
        """Lists a run's steps in the order reached. `brief` leaves out inputs and outputs."""
        request = api.ListStepsRequest(
            run_id=run_id,
            paths=texts(paths),
            to_reconcile=to_reconcile,
            to_approve=to_approve,
            brief=brief,
            page_size=MOST_PAGE_SIZE,
        )
        return Call(request, lambda page: map(self.record, page.steps))

    @paged
    def iterations(
        self,
        run_id: str,
        path: str,
        *,
        failed_only: bool = False,
        from_index: int = 0,
        tries: str | None = None,
    ) -> Call[Iterable[Iteration]]:
        """Lists the iterations of the loop at `path`."""
        request = api.ListIterationsRequest(
            run_id=run_id,
            path=path,
            failed_only=failed_only,
            from_index=from_index,
            tries=tries,
            page_size=MOST_PAGE_SIZE,
        )
        return Call(request, lambda page: map(self.record, page.iterations))

    @paged
    def logs(
        self,
        run_id: str,
        path: str | None = None,
        *,
        tries: str | None = None,
        newest_first: bool = False,
    ) -> Call[Iterable[LogEntry]]:
        """Lists a run's log, or one step's, oldest first."""
        request = api.ListLogsRequest(
            run_id=run_id,
            path=path or "",
            tries=tries,
            newest_first=newest_first,
            page_size=MOST_PAGE_SIZE,
        )
        return Call(request, lambda page: map(self.record, page.entries))

    @streamed
    def watch(
        self, run_id: str, *, cursor: int = 0, brief: bool = False, logs: bool = False
    ) -> Call[Update]:
        """Yields a run's changes until it ends, and misses none across a server restart."""
        request = api.WatchRunRequest(run_id=run_id, cursor=cursor, brief=brief, logs=logs)
        return Call(request, self.record)

    @unary
    def _result_page(self, result_id: str, token: str) -> Call[tuple[list[Json], str]]:
        """Reads the items on one page of a large list, and the token of the next."""

        def read(page: api.ReadResultResponse) -> tuple[list[Json], str]:
            items = values.load(page.items_json, set(page.large_results), self._open_large)
            return items, page.next_page_token

        return Call(api.ReadResultRequest(result_id=result_id, page_token=token), read)
