"""What an expression can see from where it stands, and reading expressions with that in mind."""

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
from surefoot_server.flows.parsing.nodes import Part
from surefoot_server.flows.parsing.references import References

_SYNTAX_HINT = "Expressions are JavaScript. In YAML, put quotes around one that holds ` #` or `,`."


@dataclass(frozen=True, slots=True)
class Sight:
    """`nodes` and `vars` grow as the steps are read, in the order in which they run."""

    references: References
    names: frozenset[str] = frozenset({"inputs", "vars", "secrets", "nodes", "run"})
    nodes: ChainMap[str, None] = field(default_factory=ChainMap)
    vars: ChainMap[str, None] = field(default_factory=ChainMap)
    loops: tuple[str, ...] = ()
    place: Place = "top"

    def seeing(self, *names: str) -> "Sight":
        return replace(self, names=self.names.union(names))

    def fork(self) -> "Sight":
        """A sight whose additions this one does not get."""
        return replace(self, nodes=self.nodes.new_child(), vars=self.vars.new_child())

    def in_branch(self) -> "Sight":
        return replace(self.fork(), place="branch")

    def in_loop(self, loop: str, parallel: bool) -> "Sight":
        names = self.names | {"item", "index", "iter", "loops", "previous"}
        if parallel:
            names -= {"previous"}
        return replace(self.fork(), names=names, loops=(*self.loops, loop), place="loop")

    def join(self, fork: "Sight", variables: bool) -> None:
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

    def value(self, part: Part, escape: Escape | None = None) -> Value:
        noted = len(part.report.problems)
        if isinstance(part.data, list | dict):
            self._check_inside(part)
            if len(part.report.problems) > noted:
                return Constant(None)
        try:
            value = parse_value(part.data, escape)
        except ExpressionSyntaxError as error:
            part.refuse(f"{part.label}: {error.message}", _SYNTAX_HINT, "expression_error")
            return Constant(None)
        if isinstance(part.data, str):
            self._check_reads(part, value)
        return value

    def condition(self, part: Part | None) -> Expression:
        """Gives a stand-in for a condition that is missing or faulty, which is refused anyway."""
        if part is None or isinstance(part.data, bool):
            return parse_condition("true" if part and part.data else "false")
        try:
            condition = parse_condition(part.data)
        except ExpressionSyntaxError as error:
            part.refuse(f"{part.label}: {error.message}", _SYNTAX_HINT, "expression_error")
            return parse_condition("false")
        self._check_reads(part, condition)
        return condition

    def optional_condition(self, part: Part | None) -> Expression | None:
        return self.condition(part) if part else None

    def duration(self, part: Part | None) -> float | Value | None:
        if part is None:
            return None
        return self.value(part) if is_expression(part.data) else parse_duration(part.data)

    def _check_inside(self, part: Part, depth: int = 1) -> None:
        """Reads each expression on its own, so that every fault is found and has its own line."""
        if depth > MAX_DEPTH:
            message = f"a value is nested more than the limit of {MAX_DEPTH} levels"
            part.refuse(message, "Flatten it.", "invalid_flow")
            return
        for key, inner in (
            part.data.items() if isinstance(part.data, dict) else enumerate(part.data)
        ):
            if is_expression(key):
                hint = "Write the whole object as one expression: ${{ ({[name]: value}) }}."
                part[key].refuse("a key cannot hold an expression", hint)
            if isinstance(inner, list | dict):
                self._check_inside(part[key], depth + 1)
            elif is_expression(inner):
                self.value(part[key])

    def _check_reads(self, part: Part, value: Value) -> None:
        paths = [tuple(map(str, path)) for path in value.reads]
        for name, *rest in sorted({path[:2] for path in paths}):
            if name not in self.names and name not in JS_GLOBALS:
                self.references.unknown_name(part, name, self.names)
            elif not rest:
                continue
            elif name == "nodes" and rest[0] not in self.nodes:
                self.references.unseen_step(part, rest[0])
            elif name == "vars" and rest[0] not in self.vars:
                self.references.unset_variable(part, rest[0])
            elif name == "loops" and self.loops and rest[0] not in self.loops:
                self.references.unknown_loop(part, rest[0], self.loops)
        for path in sorted({path[: 3 if path[0] == "nodes" else 2] for path in paths}):
            self.references.warn_of_slips(part, path, at_top=self.place == "top")
