"""The client, with what pages need beyond it: outlines kept, and users' data left as JSON text."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from aiohttp import web

from surefoot import transport
from surefoot.async_client import AsyncClient
from surefoot.errors import Forbidden
from surefoot.records import Flow, Run, Step
from surefoot.v1 import orchestrator_pb2 as pb

_OUTLINES_KEPT = 64
# The session or the token of whoever the current task is serving.
CREDENTIAL: ContextVar[str] = ContextVar("credential", default="")


@dataclass(frozen=True)
class Values:
    """Never parsed, so that a value of 32 MiB costs little and every digit stays."""

    inputs: str
    output: str
    large_results: Sequence[str]


class Api(AsyncClient):
    """It has no token of its own, and makes each call as the person who is signed in."""

    def __init__(self, address: str) -> None:
        super().__init__(address, restart_timeout=5)
        self._outlines: dict[tuple[str, str, int, int], Flow] = {}

    @property
    def _metadata(self) -> tuple[tuple[str, str], ...]:
        return transport.bearer(CREDENTIAL.get())

    async def readable_flow(self, name: str, version: int | None, draft: int = 0) -> Flow:
        """Without its steps, for a role that may not read them."""
        try:
            return await self.get_flow(name, version, draft=draft)
        except Forbidden:
            return await self.get_flow(name, version, draft=draft, brief=True)

    async def outline(self, run: Run) -> Flow:
        return await self._outline(run.flow, run.version, run.draft)

    async def subflow_outline(self, root: Run, name: str) -> Flow:
        version, draft = root.subflow_versions.get(name, 0), root.subflow_drafts.get(name, 0)
        return await self._outline(name, version, draft)

    async def _outline(self, name: str, version: int, draft: int) -> Flow:
        """A version never changes, and a live page asks for it every second."""
        key = CREDENTIAL.get(), name, version, draft
        try:
            flow = self._outlines.pop(key, None) or await self.readable_flow(name, version, draft)
        except Forbidden:  # A token covers the runs of its flows' subflows, but not their files.
            flow = Flow(name=name, version=version, draft=draft)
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
        run = (await self.send(pb.GetRunRequest(run_id=run_id, omit_steps=True))).run
        return Values(run.inputs_json, run.output_json, run.large_results)

    async def step_values(self, run_id: str, step: Step) -> Values:
        request = pb.ListStepsRequest(run_id=run_id, paths=[step.path], page_size=1)
        while True:
            page = await self.send(request)
            for one in page.steps:
                if one.position == step.position:
                    return Values(one.inputs_json, one.output_json, one.large_results)
            if not page.next_page_token:
                return Values("", "", ())
            request.page_token = page.next_page_token


API = web.AppKey("api", Api)
