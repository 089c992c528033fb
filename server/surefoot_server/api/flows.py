"""The calls that publish and read flows."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any

from surefoot.v1 import flow_pb2
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server import data
from surefoot_server.api import authorization, fields
from surefoot_server.api.authentication import CALLER
from surefoot_server.api.requests import request_keys
from surefoot_server.api.views import declarations, timestamp
from surefoot_server.engine import Engine
from surefoot_server.engine.state import RequestKey
from surefoot_server.flows import Outline, outline, read_flow
from surefoot_server.flows.model import Flow, Steps, Webhook
from surefoot_server.problems import Refused
from surefoot_server.store import SqlStore
from surefoot_server.store.sources import Source
from surefoot_server.triggers.changes import Trigger, trigger_changes
from surefoot_server.triggers.due_times import next_due

# Protocol Buffers reads no message nested more than 100 deep, and each level takes two.
_DEEPEST_OUTLINE = 45


class Flows:
    def __init__(self, store: SqlStore, engine: Engine) -> None:
        self._store = store
        self._catalog = store.catalog
        self._linker = engine.linker
        self._ports = engine.ports

    async def PublishFlow(self, request: pb.PublishFlowRequest) -> pb.PublishFlowResponse:
        keys = request_keys(request)
        if not request.WhichOneof("content"):
            raise fields.invalid("source", "it is required")
        file_name = fields.text(request, "file_name", most=4096)
        flow = await asyncio.to_thread(_read, request, file_name)  # A large one takes seconds.
        authorization.check_flow(flow.name)
        expected = request.expected_version if request.HasField("expected_version") else None
        answer = await self._publish(flow, keys, request.draft, _source(request), expected)
        return pb.PublishFlowResponse(**answer)

    async def RollbackFlow(self, request: pb.RollbackFlowRequest) -> pb.RollbackFlowResponse:
        name = fields.text(request, "name", required=True)
        if not request.version:
            raise fields.invalid("version", "it is required")
        version, _ = await self._linker.find(name, request.version)
        flow = await self._store.flow(name, version)
        expected = request.expected_version if request.HasField("expected_version") else None
        answer = await self._publish(flow, request_keys(request), expected_version=expected)
        return pb.RollbackFlowResponse(**answer)

    async def _publish(
        self,
        flow: Flow,
        keys: list[RequestKey],
        draft: bool = False,
        source: Source | None = None,
        expected_version: int | None = None,
    ) -> dict[str, Any]:
        try:
            # A draft may call other drafts, so it is checked against its subflows when it starts.
            await self._linker.check_new(flow, with_subflows=not draft)
        except Refused:
            if not await self._store.earlier_answer(keys):
                raise
        done = await self._catalog.publish(flow, keys, draft, source, expected_version)
        changes = []
        if done.replaced is not None:
            old = await self._store.flow(flow.name, done.replaced) if done.replaced else None
            changes = [trigger_change(*pair) for pair in trigger_changes(old, flow)]
        shown = await self.show(flow.name, done.number)
        return {"flow": shown, "created": done.created, "trigger_changes": changes}

    async def GetFlow(self, request: pb.GetFlowRequest) -> pb.GetFlowResponse:
        name = fields.text(request, "name", required=True)
        version, _ = await self._linker.find(name, fields.version(request))
        shown, flow = await self.show(name, version), await self._store.flow(name, version)
        if request.brief:
            return pb.GetFlowResponse(flow=shown)
        authorization.check_viewer("read more of a flow than `brief` gives")
        shown.steps.extend(self._outlines(flow.steps))
        shown.handler.extend(self._outlines(flow.handler_steps))
        shown.finally_steps.extend(self._outlines(flow.finally_steps))
        shown.on_needs_person.extend(self._outlines(flow.on_needs_person))
        shown.definition_json = self._json(flow.document)
        return pb.GetFlowResponse(flow=shown)

    async def ListFlows(self, request: pb.ListFlowsRequest) -> pb.ListFlowsResponse:
        async def found() -> AsyncIterator[tuple[flow_pb2.Flow, object]]:
            if name := fields.text(request, "name"):
                authorization.check_flow(name)
                latest = (await self._linker.find(name, 0))[0]
                for number in range(min(fields.number_token(request, latest), latest), 0, -1):
                    yield await self.show(name, number), number - 1
            else:
                covered = CALLER.get().token.flows
                async for name, number in self._catalog.all_latest(after=request.page_token):
                    if not covered or name in covered:
                        yield await self.show(name, number), name

        flows, token = await fields.page(request.page_size, found(), itemgetter(0), itemgetter(1))
        return pb.ListFlowsResponse(flows=flows, next_page_token=token)

    async def show(self, name: str, number: int) -> flow_pb2.Flow:
        version = await self._catalog.version(name, number)
        flow, status = version.flow, await self._store.flow_status(name)
        breaker = await self._store.breaker(name) if flow.circuit_breaker else None
        shown = flow_pb2.Flow(
            name=name,
            version=max(number, 0),
            draft=max(-number, 0),
            description=self._text(flow.description),
            published_at=timestamp(version.published_at),
            latest_version=status.latest,
            paused=status.paused,
            retired=status.retired,
            accepts_any_inputs=flow.inputs is None,
            breaker_open_until=timestamp(breaker.open_until if breaker else None),
        )
        for key, declared in (flow.inputs or {}).items():
            shown.inputs.add(
                name=data.printable(key),
                type=declared.type or "",
                default_json="" if declared.required else self._json(declared.default),
                description=self._text(declared.description),
            )
        fires = number == status.latest and not (status.paused or status.retired)
        for schedule in flow.schedules:
            due = next_due(schedule, self._ports.clock.now()) if fires else None
            shown.triggers.add(
                schedule=schedule.cron, timezone=schedule.timezone, next_due=timestamp(due)
            )
        for hook in flow.webhooks:
            shown.triggers.add(webhook=hook.name)
        return shown

    def _text(self, text: str) -> str:
        """Someone may have written a secret's value into the file."""
        return data.printable(self._ports.secrets.mask_text(text))

    def _json(self, value: data.Json) -> str:
        return self._ports.secrets.masker.json(data.dump(value))

    def _outlines(self, steps: Steps) -> Iterable[flow_pb2.Outline]:
        return (self._outline(step, 0) for step in outline(steps, self._ports.executors.kinds()))

    def _outline(self, step: Outline, depth: int) -> flow_pb2.Outline:
        text = self._text
        shown = flow_pb2.Outline(
            id=step.id,
            name=text(step.name),
            kind=step.kind,
            summary=text(step.summary),
            declarations=declarations(step.declarations),
        )
        for setting in step.settings:
            shown.settings.add(
                name=setting.name, summary=text(setting.summary), implied=setting.implied
            )
        for block in step.blocks if depth < _DEEPEST_OUTLINE else ():
            inner = [self._outline(child, depth + 1) for child in block.steps]
            shown.blocks.add(
                role=block.role, name=text(block.name), steps=inner, rejoins=block.rejoins
            )
        return shown


def trigger_change(old: Trigger | None, new: Trigger | None) -> flow_pb2.TriggerChange:
    if old and new:
        return flow_pb2.TriggerChange(
            change="changed", trigger=_trigger(new), previous=_trigger(old)
        )
    only = new or old
    assert only
    return flow_pb2.TriggerChange(change="added" if new else "removed", trigger=_trigger(only))


def _trigger(trigger: Trigger) -> flow_pb2.Trigger:
    if isinstance(trigger, Webhook):
        return flow_pb2.Trigger(webhook=trigger.name)
    return flow_pb2.Trigger(schedule=trigger.cron, timezone=trigger.timezone)


def file_reader(files: Mapping[str, bytes]) -> Callable[[str], bytes]:
    def read_file(path: str) -> bytes:
        if path not in files:
            raise FileNotFoundError(2, "the request did not bring it")
        return files[path]

    return read_file


def _read(request: pb.PublishFlowRequest, file_name: str) -> Flow:
    content = request.source or request.source_bytes
    return read_flow(content, file_name or None, file_reader(request.files))


def _source(request: pb.PublishFlowRequest) -> Source:
    """Of a file that has been read. A UTF-8 byte order mark stays in its text."""
    raw = request.source_bytes
    text = request.source or raw.decode(json.detect_encoding(raw).removesuffix("-sig"))
    return Source(text, dict(request.files))
