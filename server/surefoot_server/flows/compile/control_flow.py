"""The kinds of step that steer a flow: scope, if, parallel, loop, approval and fail."""

import re
from fractions import Fraction
from typing import Protocol

from surefoot_server.expressions import Constant
from surefoot_server.flows import schema
from surefoot_server.flows.compile.settings import SETTING_CODE
from surefoot_server.flows.limits import MAX_AT_ONCE
from surefoot_server.flows.model import Approval, Body, Fail, If, Loop, Parallel, Scope, Steps
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Fields, Node, plain

_BARE_EXPRESSION = re.compile(r"(nodes|inputs|vars|item|loops)\b[^$]*")


class ReadSteps(Protocol):
    def __call__(
        self, node: Node | None, namespace: Namespace, may_be_empty: bool = False
    ) -> Steps: ...


def read_control(kind: str, node: Node, id: str, namespace: Namespace, steps: ReadSteps) -> Body:
    match kind:
        case "scope":
            return Scope(steps(node, namespace))
        case "if":
            return _if(node, namespace, steps)
        case "parallel":
            return _parallel(node, id, namespace, steps)
        case "loop":
            return _loop(node, id, namespace, steps)
        case "approval":
            fields = node.fields(schema.Approval, {"timeout": SETTING_CODE})
            message = namespace.value(fields["message"]) if "message" in fields else Constant("")
            return Approval(message, namespace.duration(fields.get("timeout")))
    values = {key: namespace.value(value) for key, value in node.fields(schema.Fail).items()}
    on_purpose = Constant(f"the step `{id}` failed on purpose")
    return Fail(values.get("code", Constant("")), values.get("message", on_purpose))


def _if(node: Node, namespace: Namespace, steps: ReadSteps) -> If:
    fields = node.fields(schema.If)
    when = namespace.condition(fields.get("when"))
    forks = {key: namespace.fork() for key in ("then", "else")}
    then, otherwise = [steps(fields.get(key), forks[key], may_be_empty=True) for key in forks]
    namespace.join_alternatives(forks.values())
    return If(when, then, otherwise)


def _parallel(node: Node, id: str, namespace: Namespace, steps: ReadSteps) -> Parallel:
    hint = "Give each branch a name and a list of steps."
    if node.data == {}:
        node.refuse("`parallel` has no branches", hint)
    written = node.members("an object of branches", hint)
    forks = {name: namespace.in_branch() for name in written}
    branches = {name: steps(branch, forks[name]) for name, branch in written.items()}
    namespace.join_branches(id, forks.values())
    return Parallel(branches)


def _loop(node: Node, id: str, namespace: Namespace, steps: ReadSteps) -> Loop:
    fields = node.fields(
        schema.Loop, dict.fromkeys(("at_once", "max_iterations", "tolerate"), SETTING_CODE)
    )
    mode = plain(fields, "mode").get("mode", "sequential")
    if fields and node.has("mode") == ("mode" in fields):
        _check_mode(node, fields, mode)
    items = namespace.value(fields["items"]) if "items" in fields else None
    inside = namespace.in_loop(id, parallel=mode == "parallel")
    body = steps(fields.get("steps"), inside)
    stop_when = inside.with_names("result").optional_condition(fields.get("stop_when"))
    namespace.join_loop(inside)
    at_once = plain(fields, "at_once").get("at_once", 5) if mode == "parallel" else 1
    limit = plain(fields, "max_iterations")
    return Loop(
        body,
        mode,
        items,
        min(at_once, MAX_AT_ONCE),
        stop_when,
        **limit,
        tolerate=_tolerance(fields),
    )


def _tolerance(fields: Fields) -> int | Fraction | None:
    written: int | str | None = plain(fields, "tolerate").get("tolerate")
    return Fraction(written.rstrip(" %")) / 100 if isinstance(written, str) else written


def _check_mode(node: Node, fields: Fields, mode: str) -> None:
    items = fields.get("items")
    if "at_once" in fields and mode != "parallel":
        hint = "Remove it." if mode == "while" else "Add `mode: parallel`."
        fields["at_once"].warn(f"`at_once` does nothing in a {mode} loop", hint)
    if mode == "while":
        if items:
            items.refuse("a while loop has no `items`", "Remove them, or remove `mode: while`.")
        if "tolerate" in fields:
            hint = "Put `continue_on_error` on the step that may fail."
            fields["tolerate"].refuse("a while loop cannot have `tolerate`", hint)
        if not node.has("stop_when"):
            node.refuse("a while loop needs `stop_when`", "Such as `stop_when: result.done`.")
        return
    if items is None:
        node.refuse("`loop` needs `items`", "Give it a list, or write `mode: while`.")
    elif isinstance(items.data, str) and _BARE_EXPRESSION.fullmatch(items.data):
        items.expected("a list", "An expression that gives one is written inside `${{ }}`.")
    if "max_iterations" in fields:
        fields["max_iterations"].refuse(
            "`max_iterations` applies only to a while loop",
            "To end this loop early, use `stop_when`, such as `index >= 9`.",
        )
