"""The settings of a step that hold no steps themselves."""

from typing import Literal

from surefoot_server.expressions import Expression, Value
from surefoot_server.flows import schema
from surefoot_server.flows.durations import parse_duration, parse_time
from surefoot_server.flows.kinds import ASK_SETTINGS, FOR_ACTIONS_ONLY, KINDS, SETTINGS
from surefoot_server.flows.limits import check_wait
from surefoot_server.flows.messages import listed
from surefoot_server.flows.model import Retry, StopIf, Until
from surefoot_server.flows.parsing.field_types import is_expression
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Fields, Node, Report, plain

SETTING_CODE = "invalid_run_setting"
# The kinds whose output always has the same members.
_OUTPUTS = {
    "http": ("body", "headers", "status", "url"),
    "sql": ("rows", "columns", "row_count"),
    "email": ("message_id", "accepted", "refused"),
}


def drop_misplaced(fields: Fields, kind: str, asks: bool, section: str) -> None:
    """Refuses the settings that this step may not have, and takes them out of `fields`."""
    for key in [key for key in fields if key in SETTINGS]:
        if fault := _misplaced(key, fields, kind, asks, section):
            fields.pop(key).refuse(*fault, SETTING_CODE)


def allowed_settings(kind: str, asks: bool = False, section: str = "") -> list[str]:
    """Those that a step of this kind may turn on."""
    on = Node(True, Report(None, lambda _: None))
    return sorted(key for key in SETTINGS if not _misplaced(key, {key: on}, kind, asks, section))


def _misplaced(
    key: str, fields: Fields, kind: str, asks: bool, section: str
) -> tuple[str, str] | None:
    value = fields[key].data
    if asks and key not in ASK_SETTINGS:
        return f"an `ask` step cannot have `{key}`", f"It takes {listed(sorted(ASK_SETTINGS))}."
    if key in ("undo", "stop_if") and section in ("undo", "finally", "on_needs_person"):
        hint = "Nothing could follow that it would undo." if key == "undo" else "Use `skip_if`."
        return f"a step of `{section}` cannot have `{key}`", hint
    if key not in KINDS[kind]:
        message = f"`{key}` is not allowed on `{kind}`"
        if (kind, key) == ("approval", "timeout"):
            return message, "Write it inside `approval`, beside `message`."
        if (kind, key) == ("wait_for", "timeout"):
            return message, "Write it inside `wait_for`, beside `event`."
        if (kind, key) == ("loop", "concurrency"):
            return message, "For iterations at the same time, use `mode: parallel` and `at_once`."
        if key == "undo":
            return message, "`undo` belongs on the action or the subflow step that has the effect."
        if key == "sensitive":
            return message, "Put it on the step that first gives the value, or that one shows it."
        if key in FOR_ACTIONS_ONLY:
            return message, f"`{key}` belongs on the action that needs it."
        if kind != "scope":
            message += "; to give it settings, wrap it in a `scope`"
        if key in KINDS["scope"] - {"with"}:
            return message, f"Put `{key}` on the scope."
        return message, f"`{key}` belongs on the action that needs it."
    if kind == "email" and key == "cache":
        return "`cache` is not allowed on `email`: a hit would send nothing", "Use `skip_if`."
    if kind == "email" and key == "idempotent" and value:
        return (
            "an email is never `idempotent`",
            "If a second copy is harmless, use `safe_to_retry`.",
        )
    if key == "continue_on_error" and section == "on_error" and value is not False:
        return (
            "a step of the flow's `on_error` cannot use `continue_on_error`",
            "Give the step an `on_error` with `then: continue`.",
        )
    if key == "on_error" and plain(fields, "continue_on_error").get("continue_on_error") is True:
        return (
            "`on_error` would never apply, because `continue_on_error: true` comes first",
            "Keep one of them, or make `continue_on_error` a condition.",
        )
    if key == "recovery" and isinstance(value, dict) and (asks or kind == "flow"):
        return (
            f"{'an `ask`' if asks else 'a subflow'} step cannot have `recovery: {{ask}}`",
            "Remove it." if asks else "Put it on the action inside the subflow.",
        )
    return None


def read_retry(node: Node | None, namespace: Namespace) -> Retry | Literal[False] | None:
    if node is None:
        return None
    if isinstance(node.data, bool):
        return Retry() if node.data else False
    if not isinstance(node.data, dict):
        node.expected(
            "an object, true or false", "Such as `retry: {extra_attempts: 3, delay: 2s}`."
        )
        return None
    fields = node.fields(schema.Retry)
    written = plain(fields, "extra_attempts", "backoff", "jitter")
    if "delay" in fields:
        written["delay"] = parse_duration(fields["delay"].data)
    return Retry(only_if=namespace.optional_condition(fields.get("only_if")), **written)


def read_continue_on_error(node: Node | None, namespace: Namespace) -> bool | Expression:
    if node is None:
        return False
    return node.data if isinstance(node.data, bool) else namespace.condition(node)


def read_sensitive(node: Node | None, kind: str) -> tuple[str, ...]:
    written = node.data if node else False
    if node and isinstance(written, list) and (members := _OUTPUTS.get(kind)):
        for index, path in enumerate(written):
            if path.split(".")[0] not in members:
                node[index].refuse(
                    f"`sensitive` names {listed([path])}, which no output of `{kind}` has",
                    f"Begin the path with {listed(members)}.",
                )
    return tuple(written) if isinstance(written, list) else ("",) * written


def read_values(node: Node | None, namespace: Namespace) -> dict[str, Value]:
    return {key: namespace.value(node[key]) for key in node.data} if node else {}


def read_stop_if(node: Node | None, namespace: Namespace) -> StopIf | None:
    if node is None:
        return None
    if isinstance(node.data, str | bool):
        return StopIf(namespace.condition(node))
    if not isinstance(node.data, dict):
        node.expected("a condition, or `{when, as}`", "Such as `stop_if: result.done`.")
        return None
    fields = node.fields(schema.StopIf)
    return StopIf(namespace.condition(fields.get("when")), *plain(fields, "as").values())


def read_wait(node: Node | None, namespace: Namespace) -> float | Value | Until | None:
    if node is None:
        return None
    if is_expression(node.data):
        return namespace.value(node)
    try:
        if isinstance(node.data, dict):
            return _read_until(node, namespace)
        seconds = parse_duration(node.data)
    except ValueError as error:
        node.refuse(f"`wait_after`: {error}", "It takes a duration, or `{until: TIME}`.")
        return None
    if seconds < 1:
        node.expected("from 1s to 30d", "Remove it if the flow need not wait.")
    elif problem := check_wait(seconds, namespace.place):
        node.refuse(problem.message, problem.hint or "", problem.code)
    return seconds


def _read_until(node: Node, namespace: Namespace) -> Until | None:
    time = node.fields(schema.Until).get("until")
    if time and not is_expression(time.data):
        parse_time(time.data)
    return Until(namespace.value(time)) if time else None


def read_choice(node: Node, choices: tuple[str, ...], otherwise: str) -> bool:
    """Whether the value is one of the words. `otherwise` says what else it could have been."""
    if node.data not in choices:
        hint = node.report.suggest(str(node.data), choices) or "Choose one of these."
        node.expected(f"{', '.join(f'`{word}`' for word in choices)} or {otherwise}", hint)
    return node.data in choices
