"""A flow's outline joined to what a run did: one iteration of each loop, one try of each scope.

The work follows the size of the flow, not of the run.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from surefoot.records import Block, Flow, Iteration, Outline, Step
from surefoot_console.api import Api
from surefoot_console.urls import Url

STEPS_DRAWN = 200

_INDEX = re.compile(r"\[([0-9]{1,9})\]")


@dataclass(eq=False)
class Node:
    outline: Outline
    parent: "Node | None"
    # The role of the block that holds it.
    role: str
    blocks: list[tuple[Block, list["Node"]]] = field(default_factory=list)
    is_selected: bool = False

    indexes: str = ""
    # Every record at its path, and the one of the try that is drawn.
    records: Sequence[Step] = ()
    step: Step | None = None
    # The iteration of a loop, or the try of a scope, that its body shows.
    pick: int = 0
    iteration: Iteration | None = None
    next_failure: int | None = None

    @property
    def path(self) -> str:
        return self.outline.id + self.indexes

    @property
    def children(self) -> list["Node"]:
        return [child for _, nodes in self.blocks for child in nodes]

    @property
    def loops(self) -> list["Node"]:
        """Those around it, outermost first."""
        if self.parent is None:
            return []
        repeats = self.parent.outline.kind == "loop" and self.role == "body"
        return self.parent.loops + [self.parent] * repeats

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def lists_iterations(self) -> bool:
        """The API has those of a loop's last try only."""
        return bool(self.step and self.step.loop and self.step is self.records[-1])

    @property
    def tries(self) -> list[int]:
        """Of a scope. An attempt made by a resume goes on with the try before it."""
        attempts = self.step.attempts if self.step else ()
        return [now.number for n, now in enumerate(attempts) if not n or attempts[n - 1].retry_at]


class Canvas:
    """A long flow is drawn in parts of STEPS_DRAWN steps, each with the frames around them."""

    def __init__(self, flow: Flow, url: Url) -> None:
        self.url = url
        selected = url.get("step").partition("[")[0]
        ids = [step.id for step in _in_order([*flow.steps, *flow.handler])]
        self.size = len(ids)
        self.parts = -(-self.size // STEPS_DRAWN)
        part = url.number("part")
        if part is None:
            part = ids.index(selected) // STEPS_DRAWN if selected in ids else 0
        self.part = min(part, max(self.parts - 1, 0))
        self._drawn = set(ids[self.part * STEPS_DRAWN :][:STEPS_DRAWN])
        self.steps = self._nodes(flow.steps, None, "steps")
        self.handler = self._nodes(flow.handler, None, "handler")

        self.selected = next((node for node in self if node.outline.id == selected), None)
        self._picks: dict[str, int] = {}
        if self.selected:
            self.selected.is_selected = True
            loops = (loop.outline.id for loop in self.selected.loops)
            indexes = map(int, _INDEX.findall(url.get("step")))
            self._picks = dict(zip(loops, indexes, strict=False))
        picks = {f"i.{id}": str(pick) for id, pick in self._picks.items()}
        picks |= {name: pick for name, pick in url.query.items() if name.startswith("i.")}
        self.unselected = url.step(None).to(picks, part=self.part if self.parts > 1 else None)

    def __iter__(self) -> Iterator[Node]:
        stack = [*self.steps, *self.handler][::-1]
        while stack:
            yield (node := stack.pop())
            stack += node.children[::-1]

    def link(self, node: Node) -> Url:
        """Selects a node. Its path holds the iterations around it."""
        implied = {f"i.{loop.outline.id}": None for loop in node.loops}
        return self.unselected.to(implied, step=node.path)

    async def paint(self, api: Api, run_id: str) -> None:
        """Goes level by level, since a loop's record decides the paths inside it."""
        level = [*self.steps, *self.handler]
        while level:
            for node in level:
                node.indexes = "".join(f"[{loop.pick}]" for loop in node.loops)
            reachable = [node for node in level if node.parent is None or node.parent.step]
            found = await api.steps_at(run_id, [node.path for node in reachable])
            for node in reachable:
                node.records = found.get(node.path, ())
                node.step = _of_the_drawn_try(node)
                if node.outline.kind == "scope" and node.tries:
                    asked = self.url.number(f"try.{node.outline.id}")
                    node.pick = asked if asked in node.tries else node.tries[-1]
                elif node.outline.kind == "loop":
                    await self._pick_iteration(api, run_id, node)
            level = [child for node in level for child in node.children]

    async def _pick_iteration(self, api: Api, run_id: str, node: Node) -> None:
        """Unless told, it shows an iteration that is going, or else the first that failed."""
        pick = self.url.number(f"i.{node.outline.id}")
        pick = self._picks.get(node.outline.id) if pick is None else pick
        if not (node.step and node.step.loop and node.lists_iterations):
            node.pick = pick or 0
            return
        loop = node.step.loop

        async def listed(start: int, size: int = 1, failed: bool = False) -> list[Iteration]:
            listing = api.calls.iterations(run_id, node.path, from_index=start, failed_only=failed)
            return (await api.page(listing, size=size)).items

        failures = await listed(0, failed=True) if loop.failed else []
        if pick is not None:
            shown = await listed(pick)
        elif node.step.ended:
            shown = failures or await listed(0)
        else:
            latest = await listed(max(loop.done - loop.at_once, 0), 2 * loop.at_once)
            shown = [one for one in latest if one.status == "running"] or latest[-1:]
        node.iteration = shown[0] if shown else None
        node.pick = shown[0].index if shown else pick or 0
        if failures:
            node.next_failure = (await listed(node.pick + 1, failed=True) or failures)[0].index

    def _nodes(self, steps: Sequence[Outline], parent: Node | None, role: str) -> list[Node]:
        nodes = []
        for step in steps:
            node = Node(step, parent, role)
            node.blocks = [(one, self._nodes(one.steps, node, one.role)) for one in step.blocks]
            if step.id in self._drawn or node.children:
                nodes.append(node)
        return nodes


def _in_order(steps: Sequence[Outline]) -> Iterator[Outline]:
    for step in steps:
        yield step
        for block in step.blocks:
            yield from _in_order(block.steps)


def _of_the_drawn_try(node: Node) -> Step | None:
    """A step that only an earlier try reached has not been reached in this one."""
    if node.parent is None or node.parent.step is None:
        return node.records[-1] if node.records else None
    tries = (node.parent.step.tries or "").split()
    number = node.parent.pick if node.parent.outline.kind == "scope" and node.role == "body" else 1
    if node.role == "ask":
        asked = [attempt for attempt in node.parent.step.attempts if attempt.effect == "unknown"]
        number = asked[-1].number if asked else 1
    tries += [f"{node.parent.outline.id}:{number}"] * (number > 1)
    return next((step for step in node.records if (step.tries or "").split() == tries), None)
