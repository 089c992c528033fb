"""The calls that an editor of flows needs."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from operator import attrgetter

from surefoot.v1 import flow_pb2
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server import data, flows
from surefoot_server.api import authorization, fields
from surefoot_server.api.authentication import named_token
from surefoot_server.api.flows import file_reader, trigger_change
from surefoot_server.api.requests import request_keys
from surefoot_server.api.views import declarations, timestamp
from surefoot_server.engine import Engine
from surefoot_server.flows.kinds import ACTIONS, KINDS
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Problem, Refused
from surefoot_server.store import SqlStore
from surefoot_server.store.sources import Source, WorkingCopy
from surefoot_server.triggers.changes import trigger_changes

_MOST_PROBLEMS = 1000


class Editing:
    def __init__(self, store: SqlStore, engine: Engine) -> None:
        self._store = store
        self._linker = engine.linker
        self._ports = engine.ports

    async def GetFlowSchema(self, request: pb.GetFlowSchemaRequest) -> pb.GetFlowSchemaResponse:
        response = pb.GetFlowSchemaResponse(
            schema_json=_schema(), secrets=sorted(map(data.printable, self._ports.secrets))
        )
        for kind in KINDS:
            response.kinds.add(
                name=kind,
                settings=flows.allowed_settings(kind),
                sections=[
                    pb.SectionSettings(key=key, settings=flows.allowed_settings(kind, section=key))
                    for key in ("on_error", "undo", "finally", "on_needs_person")
                ],
                ask_settings=flows.allowed_settings(kind, asks=True) if kind in ACTIONS else (),
            )
        return response

    async def CheckFlow(self, request: pb.CheckFlowRequest) -> pb.CheckFlowResponse:
        """Its words quote only the caller's own text, so nothing in them is masked."""
        response, sound = await asyncio.to_thread(self._examine, request)
        if sound:
            try:
                authorization.check_flow(sound.name)
                await self._linker.check_new(sound)
            except Refused as refused:
                masked = refused.masked(self._ports.secrets.mask_text)  # It may quote a subflow.
                response.problems.extend(_problems(masked.problems))
            else:
                latest = (await self._store.flow_status(sound.name)).latest
                old = await self._store.flow(sound.name, latest) if latest else None
                changes = trigger_changes(old, sound)
                response.trigger_changes.extend(trigger_change(*pair) for pair in changes)
        return response

    def _examine(self, request: pb.CheckFlowRequest) -> tuple[pb.CheckFlowResponse, Flow | None]:
        flow, problems = flows.examine_flow(request.source, file_reader(request.files))
        response = pb.CheckFlowResponse(problems=_problems(problems))
        if flow is None:
            return response, None
        response.warnings.extend(_problems(flow.warnings))
        steps = flow.steps + flow.handler_steps
        response.steps.extend(_flattened(flows.outline(steps, self._ports.executors.kinds())))
        if problems:
            return response, None
        for setting in flows.flow_settings(flow, self._ports.clock.now()):
            response.settings.add(name=setting.name, summary=data.printable(setting.summary))
        return response, flow

    async def GetFlowSource(self, request: pb.GetFlowSourceRequest) -> pb.GetFlowSourceResponse:
        name = fields.text(request, "name", required=True)
        version, _ = await self._linker.find(name, request.version)
        if source := await self._store.sources.published(name, version):
            return pb.GetFlowSourceResponse(version=version, source=source.text, files=source.files)
        document = data.dump((await self._store.flow(name, version)).document)
        return pb.GetFlowSourceResponse(version=version, source=document, generated=True)

    async def SaveWorkingCopy(
        self, request: pb.SaveWorkingCopyRequest
    ) -> pb.SaveWorkingCopyResponse:
        name = fields.text(request, "name", required=True)
        if len(request.source.encode()) > flows.MAX_FLOW_BYTES:
            raise fields.invalid("source", "it is larger than the limit of 4 MiB", "too_large")
        # The paths are in the flow too, so they have its room.
        paths, contents = "".join(request.files), request.files.values()
        if max(len(paths), sum(map(len, contents))) > flows.MAX_FLOW_BYTES:
            raise fields.invalid("files", "they are larger than the limit of 4 MiB", "too_large")
        source = None if request.discard else Source(request.source, dict(request.files))
        keys = request_keys(request)
        revision = await self._store.sources.save(
            named_token(), name, source, request.base_version, request.revision, keys
        )
        return pb.SaveWorkingCopyResponse(revision=revision)

    async def GetWorkingCopy(self, request: pb.GetWorkingCopyRequest) -> pb.GetWorkingCopyResponse:
        name = fields.text(request, "name", required=True)
        found = await self._store.sources.working_copy(named_token(), name)
        return pb.GetWorkingCopyResponse(working_copy=_working_copy(found) if found else None)

    async def ListWorkingCopies(
        self, request: pb.ListWorkingCopiesRequest
    ) -> pb.ListWorkingCopiesResponse:
        found = self._store.sources.working_copies(
            named_token(), fields.text(request, "page_token")
        )
        copies, token = await fields.page(
            request.page_size, found, _working_copy, attrgetter("flow")
        )
        return pb.ListWorkingCopiesResponse(working_copies=copies, next_page_token=token)


@cache
def _schema() -> str:
    return json.dumps(flows.flow_schema())


def _problems(problems: Sequence[Problem]) -> Iterator[flow_pb2.Problem]:
    for problem in problems[:_MOST_PROBLEMS]:
        texts = {key: it for key, it in asdict(problem).items() if isinstance(it, str)}
        yield flow_pb2.Problem(
            line=problem.line or 0, **{key: data.printable(text) for key, text in texts.items()}
        )


def _flattened(steps: "Iterable[flows.Outline]") -> Iterator[flow_pb2.Outline]:
    for step in steps:
        shown = flow_pb2.Outline(
            id=data.printable(step.id),
            name=data.printable(step.name),
            kind=step.kind,
            summary=data.printable(step.summary),
            declarations=declarations(step.declarations),
        )
        for setting in step.settings:
            summary = data.printable(setting.summary)
            shown.settings.add(name=setting.name, summary=summary, implied=setting.implied)
        yield shown
        for block in step.blocks:
            yield from _flattened(block.steps)


def _working_copy(copy: WorkingCopy) -> pb.WorkingCopy:
    return pb.WorkingCopy(
        name=copy.flow,
        source=copy.source.text if copy.source else "",
        files=copy.source.files if copy.source else None,
        base_version=copy.base_version,
        revision=copy.revision,
        saved_at=timestamp(copy.saved_at),
    )
