"""Explains why an expression cannot read what it names, or would not get what it expects."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from surefoot_server.flows.messages import listed, shortened
from surefoot_server.flows.parsing.nodes import Node
from surefoot_server.flows.parsing.slips import NullReads

_CODE = "unknown_reference"
_IN_A_LOOP = "It exists only inside a loop."
_OWN_COPY = "Each has its own copy of `vars`. Pass the value on as its output."
_WHERE_DEFINED = {
    **dict.fromkeys(("item", "index", "iter", "loops"), _IN_A_LOOP),
    **dict.fromkeys(("yes", "no", "on", "off", "True", "False"), "Write true or false."),
    "previous": "It exists only inside a loop that is not parallel.",
    "result": "Only `set`, `stop_if`, `wait_after`, `stop_when`, `took_effect` and `undo` see it.",
    "need": "Only the steps of `on_needs_person` see it.",
    "error": "Only `only_if`, `continue_on_error`, `ask`, error paths and `finally` see it.",
    "step": "It exists only inside a step.",
    "env": "Use `vars` or `secrets`.",
    "steps": "Another step's output is `nodes.ID.output`.",
}


@dataclass(frozen=True, slots=True)
class LostWrite:
    """A variable was last set inside a loop or a `parallel`, which dropped it when it ended."""

    step: str
    in_loop: bool


@dataclass(slots=True)
class References:
    """Some reads can be judged only when the whole flow is known, so they wait for `finish`."""

    # The flow's declared inputs, or None if it takes any.
    inputs: Collection[str] | None = None
    # Each step's id, with the innermost loop around it.
    steps: dict[str, str | None] = field(default_factory=dict)
    # Variables that an iteration or a branch sets for itself.
    private_variables: set[str] = field(default_factory=set)
    # The secrets that expressions name. None stands for a read of any or all of them.
    secrets: set[str | None] = field(default_factory=set)
    reads_last_success: bool = False
    null_reads: NullReads = field(default_factory=NullReads)
    _unseen_steps: list[tuple[Node, str]] = field(default_factory=list)
    _unset_variables: list[tuple[Node, str]] = field(default_factory=list)

    def unknown_name(self, node: Node, name: str, visible: Collection[str]) -> None:
        if "nodes" in visible and name in self.steps:
            hint = f"That step's output is `nodes.{name}.output`."
        elif "nodes" in visible and name in _WHERE_DEFINED:
            hint = _WHERE_DEFINED[name]
        else:
            hint = (
                node.report.suggest(name, visible)
                or f"The names here are {listed(sorted(visible)[:30], 'and')}."
            )
        _refuse(node, [name], "which is not defined here", hint)

    def unknown_loop(self, node: Node, name: str, around: Collection[str]) -> None:
        hint = f"It is inside {listed(around, 'and')}."
        _refuse(node, ["loops", name], "but is not inside such a loop", hint)

    def check_input(self, node: Node, name: str) -> None:
        if self.inputs is not None and name not in self.inputs:
            hint = node.report.suggest(name, self.inputs) or "Declare it under `inputs`."
            _refuse(node, ["inputs", name], "which is not declared and so always undefined", hint)

    def unknown_member(self, node: Node, path: Sequence[str], members: Collection[str]) -> None:
        """The read would give `undefined`, which drops out of an object and equals nothing."""
        owner = shortened(".".join(path[:-1]))
        hint = f"`{owner}` has {listed(members, 'and')}."
        if path[0] == "nodes":
            hint = f"All that the step gives is under `{owner}.output`."
        elif nearest := node.report.suggest(path[-1], members):
            hint = f"{nearest} {hint}"
        elif path[0] == "error":
            hint += " What a service answered, such as its status, is under `error.details`."
        _refuse(node, path, "which is always undefined", hint)

    def lost_write(self, node: Node, name: str, write: LostWrite) -> None:
        if write.in_loop:
            why = f"which lacks what the loop `{write.step}` set: each iteration has its own copy"
            hint = (
                "End each iteration with a step that gives the value, and read the list "
                f"`nodes.{write.step}.output`. For a total: `.reduce((sum, n) => sum + n, 0)`."
            )
        else:
            why = f"which lacks what a branch of `{write.step}` set: each has its own copy"
            hint = "Read the output of the step that has the value, as `nodes.ID.output`."
        _refuse(node, ["vars", name], why, hint)

    def not_carried_over(self, node: Node, name: str, loop: str) -> None:
        why = f"which lacks what the last iteration of `{loop}` set: each has its own copy"
        hint = (
            "End each iteration with a step that gives the value, and read it as `previous`. "
            "If each iteration should start afresh, `set` a variable of another name."
        )
        _refuse(node, ["vars", name], why, hint)

    def unseen_step(self, node: Node, name: str) -> None:
        self._unseen_steps.append((node, name))

    def unset_variable(self, node: Node, name: str) -> None:
        self._unset_variables.append((node, name))

    def finish(self) -> None:
        self.null_reads.finish()
        for node, name in self._unseen_steps:
            _refuse(node, ["nodes", name], *self._why_unseen(node, name))
        for node, name in self._unset_variables:
            if name in self.private_variables:
                why = "which only another iteration or branch sets"
                _refuse(node, ["vars", name], why, _OWN_COPY)

    def secret_names(self) -> frozenset[str] | None:
        names = frozenset(name for name in self.secrets if name is not None)
        return None if None in self.secrets else names

    def _why_unseen(self, node: Node, name: str) -> tuple[str, str]:
        if name not in self.steps:
            hint = node.report.suggest(name, self.steps)
            return "but no step has that id", hint or "Use the id of an earlier step."
        if name == node.step:
            return "the step's own output", "After a success, that is `result`."
        if loop := self.steps[name]:
            return (
                f"which is in the loop `{loop}` and not earlier in the same iteration",
                f"After the loop, `nodes.{loop}.output` lists each iteration's last output.",
            )
        return (
            "which does not finish before this point",
            "A step can read only earlier steps, and none of a sibling branch.",
        )


def _refuse(node: Node, path: Sequence[str], why: str, hint: str) -> None:
    node.refuse(f"{node.label} reads `{shortened('.'.join(path))}`, {why}", hint, _CODE)
