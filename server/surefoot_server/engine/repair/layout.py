"""Where a path is in one version of a flow, and which record a walk would find there."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from surefoot_server.engine.state import StepRecord
from surefoot_server.engine.walk import with_try
from surefoot_server.flows.model import Flow, Loop, Scope, Step, Steps, Subflow

# A record's path and tries.
Key: TypeAlias = tuple[str, str]
# The steps around a step, from the outside in, each with the role of the list that holds the next.
_Around: TypeAlias = tuple[tuple[Step, str], ...]

INDEX = re.compile(r"\[\d+\]")
_SIDE_ROLES = ("ask", "undo")


class Place(NamedTuple):
    step: Step
    # For a side step this only names its part of the flow, since it gets new tries each time.
    tries: str
    around: tuple[Key, ...]
    # It is in a handler, a `finally`, an `undo` or the like.
    is_side: bool


class Layout:
    def __init__(
        self, flow: Flow, subflows: Mapping[str, Flow], records: Mapping[Key, StepRecord]
    ) -> None:
        self.flow = flow
        self.subflows = subflows
        self._records = records
        self._indexes: dict[int, dict[str, tuple[Step, _Around, str]]] = {}

    def locate(self, path: str) -> Place | None:
        flow: Flow | None = self.flow
        prefix, tries, is_side, around, place = "", "", False, [], None
        for part in path.split("/"):
            if place:
                around.append(key := (prefix[:-1], tries))
                tries = self.tries_inside(place.step, key)
            if flow is None or (found := self._index(flow).get(INDEX.sub("", part))) is None:
                return None
            step, outer_steps, side = found
            indexes, depth = INDEX.findall(part), 0
            tries, is_side = f"{tries} <{side}>" if side else tries, is_side or bool(side)
            for outer, role in outer_steps:
                around.append(key := (prefix + outer.id + "".join(indexes[:depth]), tries))
                if role in _SIDE_ROLES:
                    tries, is_side = f"{tries} <{role} {outer.id}>", True
                elif role == "body" and isinstance(outer.body, Loop):
                    depth += 1
                elif role == "body":
                    tries = self.tries_inside(outer, key)
            if depth != len(indexes):
                return None
            place, prefix = Place(step, tries, tuple(around), is_side), f"{prefix}{part}/"
            flow = self.subflows.get(step.body.name) if isinstance(step.body, Subflow) else None
        return place

    def tries_inside(self, step: Step, key: Key) -> str:
        """Those of the try that a scope or a subflow would go on with, or begin."""
        (path, tries), record = key, self._records.get(key)
        if not (isinstance(step.body, Scope | Subflow) and record and record.attempts):
            return tries
        is_undone = record.kind == "flow" and record.layers.undo and record.layers.undo.undone
        last = record.attempts[-1]
        number = last.number + 1 if is_undone or last.retry_at is not None else last.continues
        return with_try(tries, path[: path.rfind("/") + 1] + step.id, number)

    def outline(self) -> list[tuple[str, ...]]:
        """The order and nesting of all its steps, but for those of undos."""
        return [
            (flow.name, step.id, step.kind, *(f"{outer.id} {role}" for outer, role in around))
            for flow in (self.flow, *map(self.subflows.__getitem__, sorted(self.subflows)))
            for step, around, _ in self._index(flow).values()
            if not any(role == "undo" for _, role in around)
        ]

    def _index(self, flow: Flow) -> dict[str, tuple[Step, _Around, str]]:
        if id(flow) not in self._indexes:
            parts = {
                "": flow.steps,
                "on_error": flow.handler_steps,
                "finally": flow.finally_steps,
                "on_needs_person": flow.on_needs_person,
            }
            self._indexes[id(flow)] = {
                step.id: (step, around, side)
                for side, steps in parts.items()
                for step, around in _descend(steps, ())
            }
        return self._indexes[id(flow)]


def _descend(steps: Steps, around: _Around) -> Iterator[tuple[Step, _Around]]:
    for step in steps:
        yield step, around
        for role, _, inner in step.blocks():
            yield from _descend(inner, (*around, (step, role)))
