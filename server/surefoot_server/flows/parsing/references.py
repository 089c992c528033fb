"""Explains why an expression cannot read what it names, or will not get what it expects."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from surefoot_server.flows.messages import listed, shortened
from surefoot_server.flows.parsing.nodes import Node

_CODE = "unknown_reference"
_IN_A_LOOP = "It exists only inside a loop."
_OWN_COPY = "Each has its own copy of `vars`. Pass the value on as its output."
_WHERE_SEEN = {
    **dict.fromkeys(("item", "index", "iter", "loops"), _IN_A_LOOP),
    **dict.fromkeys(("yes", "no", "on", "off", "True", "False"), "Write true or false."),
    "previous": "It exists only inside a loop that is not parallel.",
    "result": "Only `set`, `stop_if`, `wait_after`, `stop_when` and `took_effect` see it.",
    "error": "Only `only_if`, `continue_on_error`, an `ask` step and error paths see it.",
    "step": "It exists only inside a step.",
    "env": "Use `vars` or `secrets`.",
    "steps": "Another step's output is `nodes.ID.output`.",
}


@dataclass(slots=True)
class References:
    """Some reads can be judged only when the whole flow is known, so they wait for `finish`."""

    # The flow's declared inputs, or None if it takes any.
    inputs: Collection[str] | None = None
    # Each step's id, with the innermost loop around it.
    steps: dict[str, str | None] = field(default_factory=dict)
    # Variables that an iteration or a branch sets for itself.
    private_variables: set[str] = field(default_factory=set)
    # Those of them that no step at the top has set since.
    dropped_variables: set[str] = field(default_factory=set)
    _unseen_steps: list[tuple[Node, str]] = field(default_factory=list)
    _unset_variables: list[tuple[Node, str]] = field(default_factory=list)

    def unknown_name(self, node: Node, name: str, visible: Collection[str]) -> None:
        if name in self.steps:
            hint = f"That step's output is `nodes.{name}.output`."
        else:
            hint = (
                _WHERE_SEEN.get(name)
                or node.report.suggest(name, visible)
                or f"The names here are {listed(sorted(visible)[:30], 'and')}."
            )
        node.refuse(
            f"{node.label} reads `{shortened(name)}`, which is not defined here", hint, _CODE
        )

    def unknown_loop(self, node: Node, name: str, around: Collection[str]) -> None:
        node.refuse(
            f"{node.label} reads `loops.{shortened(name)}`, but is not inside such a loop",
            f"It is inside {listed(around, 'and')}.",
            _CODE,
        )

    def unseen_step(self, node: Node, name: str) -> None:
        self._unseen_steps.append((node, name))

    def unset_variable(self, node: Node, name: str) -> None:
        self._unset_variables.append((node, name))

    def warn_of_slips(self, node: Node, path: Sequence[str], at_top: bool) -> None:
        """A misspelt name is `undefined`, and so drops out of an object without a word."""
        reads = f"{node.label} reads `{shortened('.'.join(path))}`"
        match path:
            case ("inputs", name) if self.inputs is not None and name not in self.inputs:
                hint = node.report.suggest(name, self.inputs) or "Declare it under `inputs`."
                node.warn(f"{reads}, which is not declared and so always undefined", hint)
            case ("nodes", step, key) if key != "output":
                hint = f"All that the step gives is under `nodes.{shortened(step)}.output`."
                node.warn(f"{reads}, which is always undefined", hint)
            case ("vars", name) if at_top and name in self.dropped_variables:
                node.warn(f"{reads}, which lacks what an iteration or branch set", _OWN_COPY)

    def finish(self) -> None:
        for node, name in self._unseen_steps:
            why, hint = self._why_unseen(node, name)
            node.refuse(f"{node.label} reads `nodes.{shortened(name)}`, {why}", hint, _CODE)
        for node, name in self._unset_variables:
            if name in self.private_variables:
                node.refuse(
                    f"{node.label} reads `vars.{shortened(name)}`, "
                    "which only another iteration or branch sets",
                    _OWN_COPY,
                    _CODE,
                )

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
