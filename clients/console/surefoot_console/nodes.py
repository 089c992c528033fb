"""A step of a flow's outline, with the record of it that a page draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from surefoot.records import Block, Flow, Iteration, Outline, Step

# The blocks that may run several times for one record of what holds them: once in each round.
_IN_ROUNDS = {
    "handler": "on-error",
    "finally": "finally",
    "on_needs_person": "needs-person",
    "undo": "undo",
}


def sections(flow: Flow) -> dict[str, Sequence[Outline]]:
    """A flow's top-level lists of steps, by role."""
    return {
        "steps": flow.steps,
        "handler": flow.handler,
        "finally": flow.finally_steps,
        "on_needs_person": flow.on_needs_person,
    }


@dataclass(eq=False)
class Node:
    outline: Outline
    parent: "Node | None"
    # The role of the block or the section that holds it.
    role: str
    blocks: list[tuple[Block, list["Node"]]] = field(default_factory=list)
    is_selected: bool = False

    indexes: str = ""
    # Every record at its path, and the one of the try that is drawn.
    records: Sequence[Step] = ()
    step: Step | None = None
    # The iteration or the try that its body shows, or the attempt that its `ask` is about.
    pick: int = 0
    iteration: Iteration | None = None
    next_failure: int | None = None

    @property
    def path(self) -> str:
        return self.outline.id + self.indexes

    @property
    def pick_name(self) -> str:
        """What its pick is called in an address."""
        return f"{'i' if self.outline.kind == 'loop' else 'try'}.{self.outline.id}"

    @property
    def children(self) -> list["Node"]:
        return [child for _, nodes in self.blocks for child in nodes]

    @property
    def descendants(self) -> Iterator["Node"]:
        for child in self.children:
            yield child
            yield from child.descendants

    @property
    def pickers(self) -> list["Node"]:
        """The steps around it whose pick decides which of its records is drawn, outermost first."""
        if self.parent is None:
            return []
        return self.parent.pickers + [self.parent] * (self.role in ("body", "ask"))

    @property
    def loops(self) -> list["Node"]:
        return [node for node in self.pickers if node.outline.kind == "loop"]

    @property
    def round_name(self) -> str | None:
        """What the round of its own block is called in an address. No step can have such an id."""
        if self.role not in _IN_ROUNDS:
            return None
        return f"try.{self.parent.outline.id + '-' if self.parent else ''}{_IN_ROUNDS[self.role]}"

    @property
    def round_names(self) -> list[str]:
        around = self.parent.round_names if self.parent else []
        return [*around, self.round_name] if self.round_name else around

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def tries(self) -> list[int]:
        """Of a scope, or else the attempts that were asked about.

        An attempt that a resume makes at a scope goes on with the try before it.
        """
        attempts = self.step.attempts if self.step else ()
        if self.outline.kind != "scope":
            return [one.number for one in attempts if one.effect == "unknown"]
        return [now.number for n, now in enumerate(attempts) if not n or attempts[n - 1].retry_at]
