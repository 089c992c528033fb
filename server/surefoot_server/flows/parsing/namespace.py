"""The names in scope at one place in a flow. Expressions are parsed and checked against them."""

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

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
from surefoot_server.flows.parsing import slips
from surefoot_server.flows.parsing.field_types import is_expression
from surefoot_server.flows.parsing.nodes import Node
from surefoot_server.flows.parsing.references import LostWrite, References

V = TypeVar("V", bound=Value)

_SYNTAX_HINT = "Expressions are JavaScript. In YAML, put quotes around one that holds ` #` or `,`."
# The objects whose members are fixed. `*` stands for any step's id.
MEMBERS: Mapping[tuple[str, ...], tuple[str, ...]] = {
    ("run",): ("id", "started_at", "scheduled_for", "last_success"),
    ("run", "last_success"): ("id", "started_at", "scheduled_for", "output"),
    ("step",): ("key",),
    ("need",): ("kind", "path", "message", "url"),
    ("iter",): ("value", "index"),
    ("error",): ("code", "message", "stepId", "stepName", "attempt", "details"),
    ("nodes", "*"): ("output",),
    ("loops", "*"): ("item", "index"),
}


@dataclass(frozen=True, slots=True)
class _Iteration:
    """Collects the reads in a sequential loop of variables that the iteration has not yet set."""

    # How many of the maps of `Namespace.vars` lie outside the loop.
    outer_maps: int
    early_reads: list[tuple[Node, str]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Namespace:
    """`nodes` and `vars` grow as the steps are compiled, in the order in which they run."""

    references: References
    names: frozenset[str] = frozenset({"inputs", "vars", "secrets", "nodes", "run"})
    members: Mapping[tuple[str, ...], tuple[str, ...]] = field(default_factory=lambda: MEMBERS)
    # The keys of `with`, which may hide a name such as `error`.
    step_inputs: frozenset[str] = frozenset()
    nodes: ChainMap[str, None] = field(default_factory=ChainMap)
    vars: ChainMap[str, LostWrite | None] = field(default_factory=ChainMap)
    loops: tuple[str, ...] = ()
    place: Place = "top"
    iterations: tuple[_Iteration, ...] = ()
    # Inside an `undo`, it gathers `Undo.reads`.
    reads: set[tuple[str, ...]] | None = None
    # What is null in some runs.
    nullable: frozenset[str] = frozenset({"run.last_success"})

    def with_names(self, *names: str) -> "Namespace":
        return replace(self, names=self.names.union(names), nullable=self.nullable - set(names))

    def with_nullable(self, name: str) -> "Namespace":
        return replace(self, names=self.names | {name}, nullable=self.nullable | {name})

    def with_step_inputs(self, names: Iterable[str]) -> "Namespace":
        inputs = frozenset(names)
        return replace(self.with_names(*inputs), step_inputs=inputs)

    def fork(self) -> "Namespace":
        """A child namespace. What is added to it does not show in this one until it is joined."""
        return replace(self, nodes=self.nodes.new_child(), vars=self.vars.new_child())

    def in_branch(self) -> "Namespace":
        return replace(self.fork(), place="branch")

    def in_loop(self, loop: str, parallel: bool) -> "Namespace":
        names = self.names | {"item", "index", "iter", "loops", "previous"}
        inside = replace(self.fork(), names=names, loops=(*self.loops, loop), place="loop")
        if parallel:
            return replace(inside, names=names - {"previous"})
        return replace(inside, iterations=(*self.iterations, _Iteration(len(self.vars.maps))))

    def join_alternatives(self, forks: Collection["Namespace"]) -> None:
        """After an `if`, what either list defined can be read."""
        writes = [write for fork in forks for write in fork.vars.maps[0].items()]
        self.vars.update(sorted(writes, key=lambda write: write[1] is not None))  # Lost ones win.
        for fork in forks:
            self.nodes.update(fork.nodes.maps[0])

    def join_branches(self, step: str, forks: Iterable["Namespace"]) -> None:
        """After a `parallel`, the branches' steps can be read, but not what they set."""
        for fork in forks:
            self.nodes.update(fork.nodes.maps[0])
            self.vars.update(dict.fromkeys(fork.vars.maps[0], LostWrite(step, in_loop=False)))

    def join_loop(self, inside: "Namespace") -> None:
        """Nothing that an iteration sets reaches the next one, or what follows the loop."""
        loop, writes = inside.loops[-1], inside.vars.maps[0]
        for iteration in inside.iterations[len(self.iterations) :]:
            for node, name in iteration.early_reads:
                if name in writes and writes[name] is None:
                    self.references.not_carried_over(node, name, loop)
        self.vars.update(dict.fromkeys(writes, LostWrite(loop, in_loop=True)))

    def set_variables(self, names: Collection[str]) -> None:
        self.vars.update(dict.fromkeys(names))
        if self.place != "top":
            self.references.private_variables.update(names)

    def value(self, node: Node, escape: Escape | None = None) -> Value:
        noted = len(node.report.problems)
        if isinstance(node.data, list | dict) and node.report.checking:
            self._check_inside(node)
            if len(node.report.problems) > noted:
                return Constant(None)
        try:
            return self._note_reads(node, parse_value(node.data, escape))
        except ExpressionSyntaxError as error:
            return _invalid(node, error)

    def optional_value(self, node: Node | None) -> Value | None:
        return self.value(node) if node else None

    def key(self, node: Node) -> Value:
        """Of an event or a limit, where plain text is valid but seldom looks like a path."""
        slips.check_key(node, self.names)
        return self.value(node)

    def condition(self, node: Node | None) -> Expression:
        """A missing condition has been reported, and gives a placeholder."""
        if node is None or isinstance(node.data, bool):
            return parse_condition("true" if node and node.data else "false")
        try:
            return self._note_reads(node, parse_condition(node.data), is_condition=True)
        except ExpressionSyntaxError as error:
            return _invalid(node, error)

    def optional_condition(self, node: Node | None) -> Expression | None:
        return self.condition(node) if node else None

    def duration(self, node: Node | None) -> float | Value | None:
        if node is None:
            return None
        return self.value(node) if is_expression(node.data) else parse_duration(node.data)

    def _check_inside(self, node: Node, depth: int = 1) -> None:
        """Parses each expression on its own, so that every mistake is found, with its line."""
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

    def _note_reads(self, node: Node, value: V, is_condition: bool = False) -> V:
        paths = {tuple(map(str, path[:3])) for path in value.reads}
        self.references.secrets.update(
            path[1] if path[1:] else None for path in paths if path[0] == "secrets"
        )
        if self.reads is not None:
            self.reads.update(path[:2] for path in paths)
        if any(path[:2] in (("run",), ("run", "last_success")) for path in paths):
            self.references.reads_last_success = True
        if node.report.checking and isinstance(node.data, str):
            for path in sorted(paths):
                self._check_read(node, path)
            for name in self.nullable:
                if any(".".join(path[: name.count(".") + 1]) == name for path in paths):
                    self.references.null_reads.note(node, value, name, is_condition)
        return value

    def _check_read(self, node: Node, path: tuple[str, ...]) -> None:
        match path:
            case (name, *_) if name not in self.names:
                if name not in JS_GLOBALS:
                    self.references.unknown_name(node, name, self.names)
            case ("inputs", name, *_):
                self.references.check_input(node, name)
            case ("headers", name, *_) if "headers" not in self.step_inputs:
                slips.check_header(node, name)
            case ("vars", name, *_):
                self._check_variable(node, name)
            case ("nodes", step, *_) if step not in self.nodes:
                self.references.unseen_step(node, step)
            case ("loops", loop, *_) if self.loops and loop not in self.loops:
                self.references.unknown_loop(node, loop, self.loops)
            case (name, *_) if name not in self.step_inputs:
                owners = (path[:2], (name, "*"))
                owner = next((each for each in owners if each in self.members), (name,))
                members, read = self.members.get(owner), path[: len(owner) + 1]
                if members and len(read) > len(owner) and read[-1] not in members:
                    self.references.unknown_member(node, read, members)

    def _check_variable(self, node: Node, name: str) -> None:
        if name not in self.vars:
            self.references.unset_variable(node, name)
        elif lost := self.vars[name]:
            self.references.lost_write(node, name, lost)
        else:
            for iteration in self.iterations:
                if not any(name in inner for inner in self.vars.maps[: -iteration.outer_maps]):
                    iteration.early_reads.append((node, name))


def _invalid(node: Node, error: ExpressionSyntaxError) -> Expression:
    """Reports the error. In a stored flow, the result fails the step that evaluates it."""
    node.refuse(f"{node.label}: {error.message}", _SYNTAX_HINT, "expression_error")
    return Expression(str(node.data), path=None, chain=None, routes=(), position=())
