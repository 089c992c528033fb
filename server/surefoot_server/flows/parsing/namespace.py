"""The names in scope at one place in a flow. Expressions are parsed and checked against them."""

from collections import ChainMap
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from surefoot_server.data import MAX_DEPTH
from surefoot_server.expressions import (
    JS_GLOBALS,
    Constant,
    Expression,
    ExpressionSyntaxError,
    Value,
    parse_condition,
    parse_value,
)
from surefoot_server.expressions.values import Escape
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.model import Place
from surefoot_server.flows.parsing.field_types import is_expression
from surefoot_server.flows.parsing.nodes import Node
from surefoot_server.flows.parsing.references import References

_SYNTAX_HINT = "Expressions are JavaScript. In YAML, put quotes around one that holds ` #` or `,`."


@dataclass(frozen=True, slots=True)
class Namespace:
    """`nodes` and `vars` grow as the steps are compiled, in the order in which they run."""

    references: References
    names: frozenset[str] = frozenset({"inputs", "vars", "secrets", "nodes", "run"})
    nodes: ChainMap[str, None] = field(default_factory=ChainMap)
    vars: ChainMap[str, None] = field(default_factory=ChainMap)
    loops: tuple[str, ...] = ()
    place: Place = "top"

    def with_names(self, *names: str) -> "Namespace":
        return replace(self, names=self.names.union(names))

    def fork(self) -> "Namespace":
        """A child namespace. What is added to it does not show in this one until `join`."""
        return replace(self, nodes=self.nodes.new_child(), vars=self.vars.new_child())

    def in_branch(self) -> "Namespace":
        return replace(self.fork(), place="branch")

    def in_loop(self, loop: str, parallel: bool) -> "Namespace":
        names = self.names | {"item", "index", "iter", "loops", "previous"}
        if parallel:
            names -= {"previous"}
        return replace(self.fork(), names=names, loops=(*self.loops, loop), place="loop")

    def join(self, fork: "Namespace", variables: bool) -> None:
        """Takes the steps that a fork added, and if asked its variables too."""
        self.nodes.update(fork.nodes.maps[0])
        if variables:
            self.vars.update(fork.vars.maps[0])

    def set_variables(self, names: Collection[str]) -> None:
        self.vars.update(dict.fromkeys(names))
        if self.place != "top":
            self.references.private_variables.update(names)
            self.references.dropped_variables.update(names)
        else:
            self.references.dropped_variables.difference_update(names)

    def value(self, node: Node, escape: Escape | None = None) -> Value:
        noted = len(node.report.problems)
        if isinstance(node.data, list | dict):
            self._check_inside(node)
            if len(node.report.problems) > noted:
                return Constant(None)
        try:
            value = parse_value(node.data, escape)
        except ExpressionSyntaxError as error:
            node.refuse(f"{node.label}: {error.message}", _SYNTAX_HINT, "expression_error")
            return Constant(None)
        if isinstance(node.data, str):
            self._check_reads(node, value)
        return value

    def condition(self, node: Node | None) -> Expression:
        """A missing or invalid condition has been reported, and gives a placeholder."""
        if node is None or isinstance(node.data, bool):
            return parse_condition("true" if node and node.data else "false")
        try:
            condition = parse_condition(node.data)
        except ExpressionSyntaxError as error:
            node.refuse(f"{node.label}: {error.message}", _SYNTAX_HINT, "expression_error")
            return parse_condition("false")
        self._check_reads(node, condition)
        return condition

    def optional_condition(self, node: Node | None) -> Expression | None:
        return self.condition(node) if node else None

    def duration(self, node: Node | None) -> float | Value | None:
        if node is None:
            return None
        return self.value(node) if is_expression(node.data) else parse_duration(node.data)

    def _check_inside(self, node: Node, depth: int = 1) -> None:
        """Reads each expression on its own, so that every fault is found and has its own line."""
        if depth > MAX_DEPTH:
            message = f"a value is nested more than the limit of {MAX_DEPTH} levels"
            node.refuse(message, "Flatten it.", "invalid_flow")
            return
        for key, inner in (
            node.data.items() if isinstance(node.data, dict) else enumerate(node.data)
        ):
            if is_expression(key):
                hint = "Write the whole object as one expression: ${{ ({[name]: value}) }}."
                node[key].refuse("a key cannot hold an expression", hint)
            if isinstance(inner, list | dict):
                self._check_inside(node[key], depth + 1)
            elif is_expression(inner):
                self.value(node[key])

    def _check_reads(self, node: Node, value: Value) -> None:
        paths = [tuple(map(str, path)) for path in value.reads]
        for name, *rest in sorted({path[:2] for path in paths}):
            if name not in self.names and name not in JS_GLOBALS:
                self.references.unknown_name(node, name, self.names)
            elif not rest:
                continue
            elif name == "nodes" and rest[0] not in self.nodes:
                self.references.unseen_step(node, rest[0])
            elif name == "vars" and rest[0] not in self.vars:
                self.references.unset_variable(node, rest[0])
            elif name == "loops" and self.loops and rest[0] not in self.loops:
                self.references.unknown_loop(node, rest[0], self.loops)
        for path in sorted({path[: 3 if path[0] == "nodes" else 2] for path in paths}):
            self.references.warn_of_slips(node, path, at_top=self.place == "top")
