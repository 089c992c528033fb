"""Warnings of expressions and keys that are valid, but hardly do what their author meant."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from surefoot_server.expressions.values import Expression, Text, Value
from surefoot_server.flows.messages import shortened
from surefoot_server.flows.parsing.nodes import Node

_WHEN_NULL = {"error": "after a success", "run.last_success": "until a run has succeeded"}


@dataclass(slots=True)
class NullReads:
    """Reads of a member of what may be null. A test for null may be in another expression."""

    _reads: list[tuple[Node, str, str]] = field(default_factory=list)
    _tested: set[str] = field(default_factory=set)

    def note(self, node: Node, value: Value, name: str, is_condition: bool) -> None:
        parts = value.parts if isinstance(value, Text) else (value,)
        for source in (part.source for part in parts if isinstance(part, Expression)):
            uses = re.findall(rf"(?<![\w$.'\"]){re.escape(name)}\b(\??\.\w+)?", source)
            members = [use for use in uses if use.startswith(".")]
            if len(members) < len(uses):
                if is_condition:
                    self._tested.add(name)
            elif members:
                self._reads.append((node, name, members[0]))

    def finish(self) -> None:
        for node, name, member in self._reads:
            if name not in self._tested:
                node.warn(
                    f"{node.label} reads `{name}{member}`, but `{name}` is null {_WHEN_NULL[name]}",
                    f"Write `{name}?{member}`.",
                )


def check_header(node: Node, name: str) -> None:
    if name != name.lower():
        node.warn(
            f"{node.label} reads the header `{shortened(name)}`, but names are in lower case",
            f"Write `headers['{shortened(name.lower())}']`.",
        )


def check_key(node: Node, names: Collection[str]) -> None:
    path = re.fullmatch(r"(\w+)(\??\.\w+|\[[^]]+\])+", str(node.data))
    if path and path[1] in names:
        written = shortened(path[0])
        node.warn(
            f"{node.label} is the text `{written}`, the same for every run",
            f"For its value, write `${{{{ {written} }}}}`.",
        )
