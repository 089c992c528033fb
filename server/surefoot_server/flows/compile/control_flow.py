"""The kinds of step that steer a flow: scope, if, parallel, loop, approval and fail."""

import re
from typing import Protocol

from surefoot_server.expressions import Constant
from surefoot_server.flows import schema
from surefoot_server.flows.compile.settings import SETTING_CODE
from surefoot_server.flows.limits import MAX_AT_ONCE
from surefoot_server.flows.model import Approval, Body, Fail, If, Loop, Parallel, Scope, Steps
from surefoot_server.flows.parsing.namespace import Sight
from surefoot_server.flows.parsing.nodes import Fields, Part, plain

_BARE_EXPRESSION = re.compile(r"(nodes|inputs|vars|item|loops)\b[^$]*")


class ReadSteps(Protocol):
    def __call__(self, part: Part | None, sight: Sight, may_be_empty: bool = False) -> Steps: ...


def read_control(kind: str, part: Part, id: str, sight: Sight, steps: ReadSteps) -> Body:
    match kind:
        case "scope":
            return Scope(steps(part, sight))
        case "if":
            return _if(part, sight, steps)
        case "parallel":
            return _parallel(part, sight, steps)
        case "loop":
            return _loop(part, id, sight, steps)
        case "approval":
            fields = part.fields(schema.Approval, {"timeout": SETTING_CODE})
            message = sight.value(fields["message"]) if "message" in fields else Constant("")
            return Approval(message, sight.duration(fields.get("timeout")))
    values = {key: sight.value(value) for key, value in part.fields(schema.Fail).items()}
    on_purpose = Constant(f"the step `{id}` failed on purpose")
    return Fail(values.get("code", Constant("")), values.get("message", on_purpose))


def _if(part: Part, sight: Sight, steps: ReadSteps) -> If:
    fields = part.fields(schema.If)
    when = sight.condition(fields.get("when"))
    forks = {key: sight.fork() for key in ("then", "else")}
    then, otherwise = [steps(fields.get(key), forks[key], may_be_empty=True) for key in forks]
    for fork in forks.values():
        sight.join(fork, variables=True)
    return If(when, then, otherwise)


def _parallel(part: Part, sight: Sight, steps: ReadSteps) -> Parallel:
    hint = "Give each branch a name and a list of steps."
    if part.data == {}:
        part.refuse("`parallel` has no branches", hint)
    written = part.members("an object of branches", hint)
    forks = {name: sight.in_branch() for name in written}
    branches = {name: steps(branch, forks[name]) for name, branch in written.items()}
    for fork in forks.values():
        sight.join(fork, variables=False)
    return Parallel(branches)


def _loop(part: Part, id: str, sight: Sight, steps: ReadSteps) -> Loop:
    fields = part.fields(schema.Loop, dict.fromkeys(("at_once", "max_iterations"), SETTING_CODE))
    mode = plain(fields, "mode").get("mode", "sequential")
    if fields and part.has("mode") == ("mode" in fields):
        _check_mode(part, fields, mode)
    items = sight.value(fields["items"]) if "items" in fields else None
    inside = sight.in_loop(id, parallel=mode == "parallel")
    body = steps(fields.get("steps"), inside)
    stop_when = inside.seeing("result").optional_condition(fields.get("stop_when"))
    at_once = plain(fields, "at_once").get("at_once", 5) if mode == "parallel" else 1
    limit = plain(fields, "max_iterations")
    return Loop(body, mode, items, min(at_once, MAX_AT_ONCE), stop_when, **limit)


def _check_mode(part: Part, fields: Fields, mode: str) -> None:
    items = fields.get("items")
    if "at_once" in fields and mode != "parallel":
        hint = "Remove it." if mode == "while" else "Add `mode: parallel`."
        fields["at_once"].warn(f"`at_once` does nothing in a {mode} loop", hint)
    if mode == "while":
        if items:
            items.refuse("a while loop has no `items`", "Remove them, or remove `mode: while`.")
        if not part.has("stop_when"):
            part.refuse("a while loop needs `stop_when`", "Such as `stop_when: result.done`.")
        return
    if items is None:
        part.refuse("`loop` needs `items`", "Give it a list, or write `mode: while`.")
    elif isinstance(items.data, str) and _BARE_EXPRESSION.fullmatch(items.data):
        items.expected("a list", "An expression that gives one is written inside `${{ }}`.")
    if "max_iterations" in fields:
        fields["max_iterations"].refuse(
            "`max_iterations` applies only to a while loop",
            "To end this loop early, use `stop_when`, such as `index >= 9`.",
        )
