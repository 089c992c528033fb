"""A flow's outline joined to what a run did: one iteration of each loop, one try of each scope.

The work follows the size of the flow, not of the run.
"""

import re
from collections.abc import Iterator, Sequence

from surefoot.records import Flow, Iteration, Outline, Step
from surefoot_console import tries
from surefoot_console.api import Api
from surefoot_console.nodes import Node, sections
from surefoot_console.urls import Url

STEPS_DRAWN = 200

_INDEX = re.compile(r"\[([0-9]{1,9})\]")


class Canvas:
    """A long flow is drawn in parts of STEPS_DRAWN steps, each with the frames around them."""

    def __init__(self, flow: Flow, url: Url) -> None:
        self.url = url
        selected = url.get("step").partition("[")[0]
        ids = [step.id for steps in sections(flow).values() for step in _in_order(steps)]
        self.size = len(ids)
        self.parts = -(-self.size // STEPS_DRAWN)
        part = url.number("part")
        if part is None:
            part = ids.index(selected) // STEPS_DRAWN if selected in ids else 0
        self.part = min(part, max(self.parts - 1, 0))
        self._drawn = set(ids[self.part * STEPS_DRAWN :][:STEPS_DRAWN])
        self.sections = {
            role: self._nodes(steps, None, role) for role, steps in sections(flow).items()
        }
        self._top = [node for nodes in self.sections.values() for node in nodes]

        # What the address picks, by name or through the record that it selects.
        self._picks: dict[str, int | None] = {}
        self._wanted = tries.marks(url.get("tries")) if url.get("tries") else None
        self.selected = next((node for node in self if node.outline.id == selected), None)
        if self.selected:
            self.selected.is_selected = True
            loops = (loop.pick_name for loop in self.selected.loops)
            self._picks |= zip(loops, _indexes(url.get("step")), strict=False)
        names = (name for name in url.query if name.startswith(("i.", "try.")))
        self._picks |= {name: url.number(name) for name in names}

    def __iter__(self) -> Iterator[Node]:
        stack = self._top[::-1]
        while stack:
            yield (node := stack.pop())
            stack += node.children[::-1]

    @property
    def unselected(self) -> Url:
        return self.url.unselected().to(self._picks, part=self.part if self.parts > 1 else None)

    def link(self, node: Node, step: Step | None = None) -> Url:
        """Selects a record of a node: unless one is given, the one that is drawn."""
        step, pickers = step or node.step, node.pickers
        url = self.unselected.to({one.pick_name: None for one in (pickers if step else node.loops)})
        if step and (len(pickers) > len(node.loops) or node.round_names or not self.size):
            url = url.to(dict.fromkeys(node.round_names), tries=step.tries or tries.FIRST)
        return url.to(step=node.path)

    def tries_in_words(self, node: Node) -> list[str]:
        """Those that a record is in. A first try has no mark, and is named if there is a second."""
        marks = tries.marks(node.step.tries if node.step else None)
        retried = (one for one in node.pickers if one.outline.kind == "scope" and one.tries[1:])
        firsts = (f"{one.outline.id}:1" for one in retried if one.pick == 1)
        ids = {one.outline.id for one in self}
        return [
            tries.in_words(mark) + " in a calling run" * _is_outside(mark, ids)
            for mark in (*marks, *firsts)
        ]

    def with_pick(self, node: Node, pick: int | None) -> Url:
        """Draws another iteration or try. The loops and scopes inside it choose theirs afresh."""
        around = {one.pick_name: one.pick for one in node.pickers}
        inside = {one.pick_name: None for one in node.descendants}
        selected = self.selected.outline.id if self.selected else None
        picks = {**around, **inside, node.pick_name: pick}
        return self.unselected.to(picks, step=selected, failed=self.url.get("failed"))

    async def paint(self, api: Api, run_id: str) -> None:
        """Goes level by level, since a loop's record decides the paths inside it."""
        if not self.size and (path := self.url.get("step")):
            await self._select_without_outline(api, run_id, path)
        level = self._top
        while level:
            for node in level:
                node.indexes = "".join(f"[{loop.pick}]" for loop in node.loops)
            reachable = [node for node in level if node.parent is None or node.parent.records]
            found = await api.steps_at(run_id, [node.path for node in reachable])
            for node in reachable:
                node.records = found.get(node.path, ())
            for node in reachable:
                node.step = self._of_the_drawn_try(node)
                if node.outline.kind == "loop":
                    await self._pick_iteration(api, run_id, node)
                elif node.step and node.tries:
                    self._pick_try(node, node.step)
            level = [child for node in level for child in node.children]

    async def _select_without_outline(self, api: Api, run_id: str, path: str) -> None:
        for step in (await api.steps_at(run_id, [path])).get(path, ()):
            if self._wanted in (None, tries.marks(step.tries)):
                outline = Outline(id=step.id, name=step.name, kind=step.kind)
                indexes = path.removeprefix(step.id)
                self.selected = Node(outline, None, "steps", indexes=indexes, step=step)
        if self.selected and self.selected.outline.kind == "loop":
            await self._pick_iteration(api, run_id, self.selected)

    def _of_the_drawn_try(self, node: Node) -> Step | None:
        """A step that only another try reached has not been reached in this one."""
        if node.role == "steps":
            return node.records[-1] if node.records else None
        if node.round_name:
            marks = self._round(node, node.round_name)
        elif node.parent is None or node.parent.step is None:
            return None
        else:
            number = node.parent.pick if node.parent.outline.kind != "loop" else 1
            marks = tries.inside(node.parent.step, number if node.role in ("body", "ask") else 1)
        return next((step for step in node.records if tries.marks(step.tries) == marks), None)

    def _round(self, node: Node, name: str) -> tries.Marks | None:
        """The handler runs each time that the run fails, and an undo for each success."""
        block = node.parent.children if node.parent else self._top
        records = [step for one in block if one.role == node.role for step in one.records]
        undone = node.parent.step if node.parent else None
        if node.parent:
            records = [step for step in records if undone and tries.is_undo_of(step, undone)]
        records.sort(key=lambda step: step.position)
        rounds = list(dict.fromkeys(tries.marks(step.tries) for step in records))
        is_selected = self.selected and name in self.selected.round_names
        if self._wanted is not None and is_selected:
            held_by = tries.enclosing(rounds, self._wanted)
            self._picks[name] = None if held_by is None else rounds.index(held_by) + 1
        pick = self._picks.get(name)
        if undone and records and not (pick or is_selected) and _began_after(undone, records[-1]):
            return None  # A resume has done the step again, and that has not been undone.
        return next(reversed(rounds[:pick]), None)

    def _pick_try(self, node: Node, step: Step) -> None:
        if self._wanted is not None and self.selected and node in self.selected.pickers:
            self._picks.setdefault(node.pick_name, tries.number_in(step, self._wanted))
        if node.is_selected and (attempt := self.url.number("attempt")):
            begun = (number for number in node.tries if number <= attempt)
            self._picks[node.pick_name] = max(begun, default=None)
        pick = self._picks.get(node.pick_name)
        node.pick = pick if pick in node.tries else node.tries[-1]

    async def _pick_iteration(self, api: Api, run_id: str, node: Node) -> None:
        """Unless told, it shows the one that failed the loop, is going, or was first to fail."""
        pick, step = self._picks.get(node.pick_name), node.step
        if not (step and step.loop):
            node.pick = pick or 0
            return
        loop = step.loop
        if pick is None and step.error and step.error.path != step.path:
            pick = next(iter(_indexes(step.error.path or "")[len(node.loops) :]), None)

        async def listed(start: int, size: int = 1, failed: bool = False) -> list[Iteration]:
            listing = api.calls.iterations(
                run_id, step.path, tries=step.tries or "", from_index=start, failed_only=failed
            )
            return (await api.page(listing, size=size)).items

        failures = await listed(0, failed=True) if loop.failed else []
        if pick is not None:
            shown = await listed(pick)
        elif step.ended:
            shown = failures or await listed(0)
        else:
            latest = await listed(max(loop.done - loop.at_once, 0), 2 * loop.at_once)
            shown = [one for one in latest if one.status == "running"] or latest[-1:]
        node.iteration = shown[0] if shown else None
        node.pick = shown[0].index if shown else pick or 0
        if failures:
            following = (await listed(node.pick + 1, failed=True) or failures)[0].index
            node.next_failure = None if following == node.pick else following

    def _nodes(self, steps: Sequence[Outline], parent: Node | None, role: str) -> list[Node]:
        nodes = []
        for step in steps:
            node = Node(step, parent, role)
            node.blocks = [(one, self._nodes(one.steps, node, one.role)) for one in step.blocks]
            if step.id in self._drawn or node.children:
                nodes.append(node)
        return nodes


def _is_outside(mark: str, ids: set[str]) -> bool:
    return (
        bool(ids) and tries.in_words(mark).startswith("try") and mark.partition(":")[0] not in ids
    )


def _began_after(step: Step, other: Step) -> bool:
    began = step.attempts[-1].started_at if step.attempts else None
    return bool(step.status != "undone" and began and other.ended_at and began >= other.ended_at)


def _in_order(steps: Sequence[Outline]) -> Iterator[Outline]:
    for step in steps:
        yield step
        for block in step.blocks:
            yield from _in_order(block.steps)


def _indexes(path: str) -> list[int]:
    """Those of this run's own loops."""
    return [int(index) for index in _INDEX.findall(path.partition("/")[0])]
