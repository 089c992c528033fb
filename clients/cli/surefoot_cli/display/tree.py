"""The steps of a run that are worth showing. Its size follows the flow's, not the loops'."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from surefoot.records import Step

# Of each step in a loop: this many failures, and this many of the latest other iterations.
KEPT = 5

_INDEX = re.compile(r"\[\d+\]")


@dataclass
class Node:
    """One step as it is written, with those of its iterations that are kept."""

    parent: str | None
    position: int
    going: dict[str, Step] = field(default_factory=dict)
    failed: dict[str, Step] = field(default_factory=dict)
    done: dict[str, Step] = field(default_factory=dict)

    def add(self, step: Step) -> None:
        for group in (self.going, self.failed, self.done):
            if known := group.get(step.path):
                if known.position > step.position:
                    return  # News of an earlier try.
                del group[step.path]
        self.position = min(self.position, step.position)
        if not step.ended:
            self.going[step.path] = step
        elif step.error and len(self.failed) < KEPT:
            self.failed[step.path] = step
        else:
            self.done[step.path] = step
            if len(self.done) > KEPT:
                del self.done[min(self.done.values(), key=lambda kept: kept.position).path]

    def steps(self) -> list[Step]:
        kept = [*self.failed.values(), *self.done.values(), *self.going.values()]
        return sorted(kept, key=lambda step: step.position)


class Tree:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}

    def add(self, step: Step) -> None:
        key = _INDEX.sub("", step.path)
        if key not in self._nodes:
            parent = step.parent_path and _INDEX.sub("", step.parent_path)
            self._nodes[key] = Node(parent, step.position)
        self._nodes[key].add(step)

    def rows(self) -> list[tuple[int, Step]]:
        """Each kept step with its depth, in the order to show them."""
        children: dict[str | None, list[str]] = defaultdict(list)
        for key, node in sorted(self._nodes.items(), key=lambda item: item[1].position):
            # A step can be heard of before the one around it.
            children[node.parent if node.parent in self._nodes else None].append(key)
        return list(self._below(None, 0, children))

    def _below(
        self, parent: str | None, depth: int, children: dict[str | None, list[str]]
    ) -> Iterator[tuple[int, Step]]:
        for key in children[parent]:
            for step in self._nodes[key].steps():
                yield depth, step
            yield from self._below(key, depth + 1, children)
