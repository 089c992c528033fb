"""A place in a flow's tree, and what expressions can see from there."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from surefoot_server.data import Json
from surefoot_server.engine.state import Propagated, StepRecord
from surefoot_server.engine.walk.active_run import ActiveRun
from surefoot_server.engine.walk.cancellation import Cancellation
from surefoot_server.flows.durations import format_time
from surefoot_server.flows.model import Place, Step, Steps

_ABOUT_RUN = ("id", "started_at", "scheduled_for", "last_success")


@dataclass(slots=True)
class Frame:
    """Sees all that its parents hold and writes only to itself.

    So an iteration, a branch or a try leaves nothing behind unless its parent absorbs it.
    """

    run: ActiveRun
    # The interpreter, through which a kind of step runs the steps inside it.
    run_step: Callable[[Step, "Frame"], Awaitable[Json]]
    cancellation: Cancellation
    parent: "Frame | None" = None
    # The enclosing step, the indexes of the enclosing loops, the tries of the scopes.
    enclosing: StepRecord | None = None
    indexes: str = ""
    tries: str = ""
    place: Place = "top"
    # The `recovery` of the subflow step that called this run, for actions that declare none.
    recovery: Literal["suspend", "fail"] | None = None
    # No earlier walk got this far, so there are no records to look for.
    fresh: bool = False
    # Why its steps run, if they are not the flow's own.
    duty: Literal["", "cleanup", "notice"] = ""
    # Goes into `step.key`, for work that is new although its path is not.
    salt: str = ""
    # `item`, `error` and the like.
    locals: Mapping[str, Json] = field(default_factory=dict)
    nodes: dict[str, StepRecord] = field(default_factory=dict)
    propagated: Propagated = field(default_factory=Propagated)
    # Names the try or iteration that begins here, to undo it. With `!` first, it is in no other.
    part: str = ""
    # For the top frame of a subflow.
    caller: "Frame | None" = None

    def child(self) -> "Frame":
        return Frame(
            self.run,
            self.run_step,
            self.cancellation,
            self,
            self.enclosing,
            self.indexes,
            self.tries,
            self.place,
            self.recovery,
            self.fresh,
            self.duty,
            self.salt,
            self.locals,
        )

    def bind(self, **names: Json) -> None:
        self.locals = {**self.locals, **names}

    def enter_iteration(self, loop_id: str, index: int, item: Json, previous: Json) -> None:
        self.indexes, self.place = f"{self.indexes}[{index}]", "loop"
        self.bind(
            item=item,
            index=index,
            iter={"value": item, "index": index},
            previous=previous,
            loops={**self.locals.get("loops", {}), loop_id: {"item": item, "index": index}},
        )

    def mark_try(self, name: str, number: int) -> None:
        self.tries = with_try(self.tries, self.run.record.prefix + name, number)

    def set_aside(self, duty: Literal["cleanup", "notice"]) -> None:
        """Its steps are no part of what the run would undo."""
        self.duty, self.part = duty, "!aside/"

    def outward(self) -> Iterator["Frame"]:
        """This frame and those around it, through the callers of subflows."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = None if frame.part.startswith("!") else frame.parent or frame.caller

    def whole_part(self) -> str:
        """It begins with the name of each part that this frame is in."""
        return "".join([frame.part for frame in self.outward()][::-1])

    def absorb(self, child: "Frame") -> None:
        if child.nodes:
            self.nodes.update(child.nodes)
        self.propagated.add(child.propagated)

    def path_of(self, step_id: str) -> str:
        return self.run.record.prefix + step_id + self.indexes

    async def run_steps(self, steps: Steps) -> Json:
        """Runs a list in order, and gives its last output."""
        output, state = None, self.run.walk.state
        for step in steps:
            if state.backlogged:  # Steps that need no executor would never give way otherwise.
                await state.commit()
            output = await self.run_step(step, self)
            if self.propagated.ends_branch:
                return self.propagated.last_output
        return output

    def lookup(self, name: str) -> Json:
        """A name that means the same to every step here. Raises KeyError."""
        walk = self.run.walk
        match name:
            case "nodes":
                return LazyMapping(self._node, self._node_ids)
            case "inputs":
                return walk.loaded(self.run.inputs)
            case "vars":
                return self.variables()
            case "secrets":
                return walk.state.secrets
            case "run":
                return LazyMapping(self._about_run, lambda: list(_ABOUT_RUN))
        return walk.loaded(self.locals[name])

    def variables(self, written: Mapping[str, Json] | None = None) -> Mapping[str, Json]:
        walk, values = self.run.walk, dict(self.run.vars)
        for frame in self.inward():
            values.update(frame.propagated.vars)
        values.update(written or {})
        if walk.state.has_stored_values:
            return LazyMapping(lambda name: walk.loaded(values[name]), lambda: list(values))
        return values

    def reserves(self, name: str) -> bool:
        """Whether this name wins over a `with` key that is spelt the same."""
        if name in ("loops", "error"):
            return name in self.locals
        return name in ("nodes", "inputs", "vars", "secrets", "run")

    def _about_run(self, name: str) -> Json:
        record = self.run.record
        match name:
            case "id":
                return record.id
            case "started_at" | "scheduled_for":
                return format_time(getattr(record, name))
            case "last_success":
                return self.run.walk.loaded(record.last_success)
        raise KeyError(name)

    def _node(self, step_id: str) -> Json:
        frame: Frame | None = self
        while frame:
            if record := frame.nodes.get(step_id):
                return {"output": self.run.walk.loaded(record.output)}
            frame = frame.parent
        return {"output": None}

    def _node_ids(self) -> list[str]:
        return list(dict.fromkeys(step_id for frame in self.inward() for step_id in frame.nodes))

    def inward(self) -> list["Frame"]:
        frames = [self]
        while parent := frames[-1].parent:
            frames.append(parent)
        return frames[::-1]


def with_try(tries: str, name: str, number: int) -> str:
    """Keeps the records of a second or later try apart from those of the first.

    `name` includes the run's prefix, since a subflow may use the same ids as its caller.
    """
    return f"{tries} {name}:{number}".lstrip() if number > 1 else tries


class LazyMapping(Mapping[str, Json]):
    """Its values are looked up only when an expression reads them."""

    __slots__ = ("_get", "_keys")

    def __init__(self, get: Callable[[str], Json], keys: Callable[[], list[str]] = list) -> None:
        self._get = get
        self._keys = keys

    def __getitem__(self, key: str) -> Json:
        return self._get(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())
