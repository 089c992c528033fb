"""A place in a flow's tree, and what expressions can see from there."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from surefoot_server.data import Json
from surefoot_server.engine.halts import Halt
from surefoot_server.engine.records import Effects, StepRecord
from surefoot_server.engine.walks import ActiveRun
from surefoot_server.flows.model import Place, Steps


@dataclass(slots=True)
class Frame:
    """Sees all that its parents hold and writes only to itself.

    So an iteration, a branch or a try leaves nothing behind unless its parent absorbs it.
    """

    run: ActiveRun
    halt: Halt
    parent: "Frame | None" = None
    # The enclosing step, the indexes of the enclosing loops, the tries of the scopes.
    enclosing: StepRecord | None = None
    indexes: str = ""
    tries: str = ""
    place: Place = "top"
    # The `recovery` of the subflow step that called this run, for actions that declare none.
    recovery: Literal["suspend", "fail"] | None = None
    # `item`, `error` and the like.
    locals: Mapping[str, Json] = field(default_factory=dict)
    nodes: dict[str, StepRecord] = field(default_factory=dict)
    effects: Effects = field(default_factory=Effects)

    def child(self) -> "Frame":
        return Frame(
            self.run,
            self.halt,
            self,
            self.enclosing,
            self.indexes,
            self.tries,
            self.place,
            self.recovery,
            self.locals,
        )

    def bind(self, **names: Json) -> None:
        self.locals = {**self.locals, **names}

    def mark_try(self, name: str, number: int) -> None:
        """Keeps the records of a second or later try apart from those of the first."""
        if number > 1:
            # With the prefix, since a subflow may use the same ids as its caller.
            self.tries = f"{self.tries} {self.run.record.prefix}{name}:{number}".lstrip()

    def absorb(self, child: "Frame") -> None:
        self.nodes.update(child.nodes)
        self.effects.add(child.effects)

    def path_of(self, step_id: str) -> str:
        return self.run.record.prefix + step_id + self.indexes

    async def run_steps(self, steps: Steps) -> Json:
        """Runs a list in order, and gives its last output."""
        output, records = None, self.run.world.records
        for step in steps:
            if records.backlogged:  # Steps that need no executor would never give way otherwise.
                await records.commit()
            output = await self.run.walk.run_step(step, self)
            if self.effects.ends_branch:
                return self.effects.last_output
        return output

    def lookup(self, name: str) -> Json:
        """A name that means the same to every step here. Raises KeyError."""
        match name:
            case "nodes":
                return View(self._node, lambda: _keys(f.nodes for f in self._inward()))
            case "inputs":
                return self.run.inputs
            case "vars":
                variables = dict(self.run.vars)
                for frame in self._inward():
                    variables.update(frame.effects.vars)
                return variables
            case "secrets":
                return self.run.world.secrets
            case "run":
                return {"id": self.run.record.id}
        return self.locals[name]

    def reserves(self, name: str) -> bool:
        """Whether this name wins over a `with` key that is spelt the same."""
        if name in ("loops", "error"):
            return name in self.locals
        return name in ("nodes", "inputs", "vars", "secrets", "run")

    def _node(self, step_id: str) -> Json:
        frame: Frame | None = self
        while frame:
            if record := frame.nodes.get(step_id):
                return {"output": record.output}
            frame = frame.parent
        return {"output": None}

    def _inward(self) -> list["Frame"]:
        frames = [self]
        while parent := frames[-1].parent:
            frames.append(parent)
        return frames[::-1]


class View(Mapping[str, Json]):
    """A mapping whose values are looked up only when an expression reads them."""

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


def _keys(mappings: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))
