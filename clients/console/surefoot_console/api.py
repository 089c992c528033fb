"""The API as pages need it: one page of a list at a time, and users' data left as JSON text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from aiohttp import web

from surefoot.async_client import AsyncClient
from surefoot.records import Flow, Iteration, LogEntry, Run, Step
from surefoot.v1 import orchestrator_pb2 as pb

T = TypeVar("T")

_OUTLINES_KEPT = 32


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_token: str


@dataclass(frozen=True)
class Values:
    """Never parsed, so that a value of 32 MiB costs little and every digit stays."""

    inputs: str
    output: str
    large_results: Sequence[str]


class Api(AsyncClient):
    def __init__(self, address: str, token: str) -> None:
        super().__init__(address, token, restart_timeout=5)
        self._outlines: dict[tuple[str, str], Flow] = {}

    async def ask(self, request: Any) -> Any:
        return await self.send(request)

    async def brief_run(self, run_id: str) -> Run:
        answer = await self.ask(pb.GetRunRequest(run_id=run_id, omit_steps=True, brief=True))
        run: Run = self.record(answer.run)
        return run

    async def outline(self, run: Run) -> Flow:
        """A version never changes, and a live page asks for it every second."""
        key = run.flow, run.version_name
        flow = self._outlines.pop(key, None) or await self.get_flow(
            run.flow, run.version, draft=run.draft
        )
        self._outlines[key] = flow
        if len(self._outlines) > _OUTLINES_KEPT:
            del self._outlines[next(iter(self._outlines))]
        return flow

    async def steps_at(self, run_id: str, paths: Sequence[str]) -> dict[str, list[Step]]:
        """The tries at each path that was reached, oldest first."""
        found: dict[str, list[Step]] = {}
        if paths:
            async for step in self.steps(run_id, paths=paths, brief=True):
                found.setdefault(step.path, []).append(step)
        return found

    async def run_values(self, run_id: str) -> Values:
        run = (await self.ask(pb.GetRunRequest(run_id=run_id, omit_steps=True))).run
        return Values(run.inputs_json, run.output_json, run.large_results)

    async def step_values(self, run_id: str, step: Step) -> Values:
        request = pb.ListStepsRequest(run_id=run_id, paths=[step.path], page_size=1)
        while True:
            page = await self.ask(request)
            for one in page.steps:
                if one.position == step.position:
                    return Values(one.inputs_json, one.output_json, one.large_results)
            if not page.next_page_token:
                return Values("", "", ())
            request.page_token = page.next_page_token

    async def run_page(self, **fields: Any) -> Page[Run]:
        return await self._page(pb.ListRunsRequest(**fields), "runs")

    async def step_page(self, **fields: Any) -> Page[Step]:
        return await self._page(pb.ListStepsRequest(brief=True, **fields), "steps")

    async def iteration_page(self, **fields: Any) -> Page[Iteration]:
        return await self._page(pb.ListIterationsRequest(**fields), "iterations")

    async def log_page(self, **fields: Any) -> Page[LogEntry]:
        return await self._page(pb.ListLogsRequest(**fields), "entries")

    async def flow_page(self, **fields: Any) -> Page[Flow]:
        return await self._page(pb.ListFlowsRequest(**fields), "flows")

    async def _page(self, request: Any, field: str) -> Page[Any]:
        answer = await self.ask(request)
        return Page(list(map(self.record, getattr(answer, field))), answer.next_page_token)


API = web.AppKey("api", Api)
