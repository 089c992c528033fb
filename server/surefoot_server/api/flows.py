"""The calls that publish and read flows."""

import asyncio
import json
from collections.abc import Iterable

from surefoot.v1 import flow_pb2
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server import data
from surefoot_server.api import fields
from surefoot_server.api.requests import blank_receipt
from surefoot_server.api.views import Views, declarations, timestamp
from surefoot_server.engine.commands import Commands
from surefoot_server.flows import Outline, outline, read_flow
from surefoot_server.flows.model import Flow, Steps
from surefoot_server.intake import Intake
from surefoot_server.store.store import Store
from surefoot_server.triggers.triggers import Triggers

# Protocol Buffers reads no message nested more than 100 deep, and each level takes two.
_DEEPEST_OUTLINE = 45


class Flows:
    def __init__(
        self, store: Store, intake: Intake, commands: Commands, triggers: Triggers, views: Views
    ) -> None:
        self._store = store
        self._catalog = store.catalog
        self._intake = intake
        self._commands = commands
        self._world = commands.scheduler.world
        self._triggers = triggers
        self._views = views

    async def PublishFlow(self, request: pb.PublishFlowRequest) -> pb.PublishFlowResponse:
        blanks = blank_receipt(request)
        if not request.WhichOneof("content"):
            raise fields.invalid("source", "it is required")
        file_name = fields.text(request, "file_name", most=4096)
        flow = await asyncio.to_thread(_read, request, file_name)  # A large one takes seconds.
        await self._intake.commit()
        if earlier := self._intake.find(blanks):
            version, created = json.loads(earlier.answer)
        else:
            version, created = self._publish(flow)
            self._intake.sign(blanks, answer=json.dumps([version, created]))
        await self._intake.commit(made_change=True)
        return pb.PublishFlowResponse(flow=self._show(flow.name, version), created=created)

    async def GetFlow(self, request: pb.GetFlowRequest) -> pb.GetFlowResponse:
        name = fields.text(request, "name", required=True)
        version = self._commands.linker.find(name, request.version)
        shown, flow = self._show(name, version), self._store.flow(name, version)
        shown.steps.extend(self._outlines(flow.steps))
        shown.handler.extend(self._outlines(flow.handler_steps))
        shown.definition_json = self._views.json(data.dump(flow.document))
        return pb.GetFlowResponse(flow=shown)

    async def ListFlows(self, request: pb.ListFlowsRequest) -> pb.ListFlowsResponse:
        if name := fields.text(request, "name"):
            latest = self._commands.linker.find(name, 0)
            first = min(fields.number_token(request, latest), latest)
            found = ((name, number, str(number - 1)) for number in range(first, 0, -1))
        else:
            names = sorted(name for name in self._catalog.latest if name > request.page_token)
            found = ((name, self._catalog.latest[name], name) for name in names)
        flows, token = fields.page(
            request.page_size, found, lambda flow: self._show(*flow[:2]), lambda flow: flow[2]
        )
        return pb.ListFlowsResponse(flows=flows, next_page_token=token)

    def _publish(self, flow: Flow) -> tuple[int, bool]:
        self._commands.linker.check_new(flow)
        latest = self._store.latest_version(flow.name)
        # As text, since to Python 1 equals true and the order of keys is nothing.
        if latest and data.dump(self._store.flow(flow.name, latest).document) == data.dump(
            flow.document
        ):
            return latest, False
        self._triggers.check(flow)
        version = self._catalog.add(flow, self._world.clock.now())
        self._triggers.replace(flow)
        if latest and self._store.flow(flow.name, latest).circuit_breaker:
            self._commands.admission.review(flow.name)  # The new version may have none.
        return version.number, True

    def _show(self, name: str, number: int) -> flow_pb2.Flow:
        version, latest = self._catalog.version(name, number), self._catalog.latest[name]
        flow, views = version.flow, self._views
        shown = flow_pb2.Flow(
            name=name,
            version=number,
            description=views.text(flow.description),
            published_at=timestamp(version.published_at),
            latest_version=latest,
            accepts_any_inputs=flow.inputs is None,
            breaker_open_until=timestamp(
                self._store.breaker(name).open_until if flow.circuit_breaker else None
            ),
        )
        for key, declared in (flow.inputs or {}).items():
            shown.inputs.add(
                name=data.printable(key),
                type=declared.type or "",
                default_json="" if declared.required else views.json(data.dump(declared.default)),
                description=views.text(declared.description),
            )
        for schedule in flow.schedules:
            due = self._triggers.next_due(schedule) if number == latest else None
            shown.triggers.add(
                schedule=schedule.cron, timezone=schedule.timezone, next_due=timestamp(due)
            )
        for hook in flow.webhooks:
            shown.triggers.add(webhook=hook.name)
        return shown

    def _outlines(self, steps: Steps) -> Iterable[flow_pb2.Outline]:
        return (self._outline(step, 0) for step in outline(steps, self._world.executors.kinds()))

    def _outline(self, step: Outline, depth: int) -> flow_pb2.Outline:
        text = self._views.text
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


def _read(request: pb.PublishFlowRequest, file_name: str) -> Flow:
    def read_file(path: str) -> bytes:
        if path not in request.files:
            raise FileNotFoundError(2, "the request did not bring it")
        return request.files[path]

    return read_flow(request.source or request.source_bytes, file_name or None, read_file)
