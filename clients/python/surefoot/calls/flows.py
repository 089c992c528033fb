"""The calls that publish, read and manage flows."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from surefoot import publishing
from surefoot.calls.base import CallGroup, new_id, timestamp
from surefoot.records import (
    BackfilledRun,
    Flow,
    PublishedFlow,
)
from surefoot.rpc import MOST_PAGE_SIZE, Call, paged, unary
from surefoot.v1 import orchestrator_pb2 as api


class FlowCalls(CallGroup):
    @unary
    def publish(
        self,
        file: str | os.PathLike[str],
        *,
        draft: bool = False,
        expected_version: int | None = None,
        request_id: str | None = None,
    ) -> Call[PublishedFlow]:
        """Publishes a flow file with its script files. A draft can be run, but is no version."""
        path = Path(file)
        source = publishing.read_file(path)
        files = publishing.script_files(source, path.parent)
        return self.publish_source(
            source,
            file_name=str(path),
            files=files,
            draft=draft,
            expected_version=expected_version,
            request_id=request_id,
        )

    @unary
    def publish_source(
        self,
        source: str | bytes,
        *,
        file_name: str = "",
        files: Mapping[str, bytes] | None = None,
        draft: bool = False,
        expected_version: int | None = None,
        request_id: str | None = None,
    ) -> Call[PublishedFlow]:
        """Publishes a flow given as YAML or JSON text. `file_name` is its name in problems.

        `files` holds the files that its scripts name, by path as the flow writes it.
        """
        request = api.PublishFlowRequest(
            source_bytes=source if isinstance(source, bytes) else source.encode(),
            file_name=file_name.encode(errors="replace").decode(),
            files=files,
            draft=draft,
            expected_version=expected_version,
            request_id=request_id or new_id(),
        )
        return Call(request, self._published)

    @unary
    def rollback(
        self,
        flow: str,
        version: int,
        *,
        expected_version: int | None = None,
        request_id: str | None = None,
    ) -> Call[PublishedFlow]:
        """Publishes an earlier version's content as the latest."""
        request = api.RollbackFlowRequest(
            name=flow,
            version=version,
            expected_version=expected_version,
            request_id=request_id or new_id(),
        )
        return Call(request, self._published)

    @unary
    def pause(self, flow: str, *, request_id: str | None = None) -> Call[Flow]:
        """Holds a flow's new runs, and skips its schedules' due times."""
        return Call(api.PauseFlowRequest(name=flow, request_id=request_id or new_id()), self._flow)

    @unary
    def unpause(self, flow: str, *, request_id: str | None = None) -> Call[Flow]:
        """Lets a paused flow's runs go."""
        request = api.UnpauseFlowRequest(name=flow, request_id=request_id or new_id())
        return Call(request, self._flow)

    @unary
    def retire(self, flow: str, *, request_id: str | None = None) -> Call[Flow]:
        """Refuses a flow's new runs, until it is published again."""
        request = api.RetireFlowRequest(name=flow, request_id=request_id or new_id())
        return Call(request, self._flow)

    @unary
    def backfill(
        self, flow: str, start: datetime, end: datetime, *, dry_run: bool = False
    ) -> Call[list[BackfilledRun]]:
        """Starts a run for each due time from `start` to `end` that has had none."""
        request = api.BackfillFlowRequest(
            name=flow, from_time=timestamp(start), to_time=timestamp(end), dry_run=dry_run
        )
        return Call(request, lambda answer: list(map(self.record, answer.runs)))

    @unary
    def get_flow(
        self, name: str, version: int | None = None, *, draft: int = 0, brief: bool = False
    ) -> Call[Flow]:
        """Reads the latest version, unless one is given. `brief` leaves out the steps."""
        request = api.GetFlowRequest(name=name, version=version or 0, draft=draft, brief=brief)
        return Call(request, lambda answer: self.record(answer.flow))

    @paged
    def flows(self, name: str | None = None) -> Call[Iterable[Flow]]:
        """Lists the latest version of each flow, or all versions of the one named."""
        request = api.ListFlowsRequest(name=name or "", page_size=MOST_PAGE_SIZE)
        return Call(request, lambda page: map(self.record, page.flows))

    def _flow(self, answer: Any) -> Flow:
        flow: Flow = self.record(answer.flow)
        return flow

    def _published(self, answer: Any) -> PublishedFlow:
        changes = tuple(map(self.record, answer.trigger_changes))
        flow = vars(self._flow(answer))
        return PublishedFlow(**flow, created=answer.created, trigger_changes=changes)
