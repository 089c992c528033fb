"""Schedules and webhooks."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from zoneinfo import ZoneInfo, available_timezones

from surefoot_server.data import Json
from surefoot_server.expressions import (
    Constant,
    Expression,
    ExpressionSyntaxError,
    Value,
    is_identifier,
    parse_condition,
    parse_value,
)
from surefoot_server.flows import cron, schema
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.inputs import input_problems
from surefoot_server.flows.messages import shown
from surefoot_server.flows.model import Input, Schedule, Send, Webhook
from surefoot_server.flows.parsing.field_types import is_expression
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Node, plain
from surefoot_server.flows.parsing.references import References

_SCHEDULE_NAMES = frozenset({"vars", "secrets", "run"})
_WEBHOOK_NAMES = frozenset({"body", "headers", "query"})


def read_triggers(
    node: Node | None,
    inputs: Mapping[str, Input] | None,
    variables: Collection[str],
    references: References,
) -> tuple[tuple[Schedule, ...], tuple[Webhook, ...]]:
    hint = "A trigger is `{schedule: CRON}` or `{webhook: NAME, secret: …}`."
    for_schedules = Namespace(references, _SCHEDULE_NAMES, {("run",): ("scheduled_for",)})
    for_schedules.set_variables(variables)
    schedules: list[Schedule] = []
    webhooks: dict[str, Webhook] = {}
    for trigger in node.items("a list", hint) if node else ():
        if trigger.has("schedule"):
            schedules.append(_schedule(trigger, inputs, for_schedules))
        elif trigger.has("webhook"):
            webhook = _webhook(trigger, inputs, Namespace(references, _WEBHOOK_NAMES))
            if webhook.name and webhook.name in webhooks:
                trigger.refuse(f"two webhooks are named `{webhook.name}`", "Rename one of them.")
            webhooks[webhook.name] = webhook
        else:
            trigger.refuse(f"{trigger.label} needs `schedule` or `webhook`", hint)
    return tuple(schedules), tuple(webhooks.values())


def _schedule(node: Node, declared: Mapping[str, Input] | None, namespace: Namespace) -> Schedule:
    fields = node.fields(schema.Schedule)
    given = fields.get("inputs")
    if node.report.checking:
        if "schedule" in fields:
            _check_cron(fields["schedule"])
        if "timezone" in fields:
            _check_timezone(fields["timezone"])
        _check_inputs(node, given, declared, "schedule")
    return Schedule(
        plain(fields, "schedule").get("schedule", ""),
        inputs=_schedule_inputs(given, namespace) if given else Constant({}),
        **plain(fields, "timezone", "overlap"),
    )


def _schedule_inputs(node: Node, namespace: Namespace) -> Value:
    if not node.report.checking:
        # Release 0.1.0 passed these as they were written, so it stored any text, `${{` included.
        trial = replace(node, report=replace(node.report, checking=True, problems=[]))
        namespace.value(trial)
        if trial.report.problems:
            return Constant(node.data)
    return namespace.value(node)


def _check_inputs(
    trigger: Node, given: Node | None, declared: Mapping[str, Input] | None, kind: str
) -> None:
    """Holds the inputs that a trigger gives to the flow's, as far as they are known by now."""
    values = given.data if given else {}
    if declared is None or is_expression(values):
        return
    known = {
        name: replace(it, type=None) if _is_one_expression(values.get(name)) else it
        for name, it in declared.items()
    }
    for problem in input_problems(known, values):
        (given or trigger).refuse(f"in the {kind}, {problem.message}", problem.hint or "")


def _is_one_expression(data: Json) -> bool:
    """Whether it could give a value of any type. With text around it, an expression gives text."""
    try:
        return is_expression(data) and isinstance(parse_value(data), Expression)
    except ExpressionSyntaxError:
        return True  # It is refused for its syntax.


def _check_cron(node: Node) -> None:
    errors = list(cron.errors(node.data))
    for message, hint in errors:
        node.refuse(message, hint)
    for message, hint in () if errors else cron.warnings(node.data):
        node.warn(message, hint)


def _check_timezone(node: Node) -> None:
    try:
        ZoneInfo(node.data)
    except (KeyError, ValueError, OSError):
        hint = node.report.suggest(node.data, available_timezones())
        node.refuse(
            f"{shown(node.data)} is not a time zone",
            hint or "Use an IANA name, such as Europe/Berlin.",
        )


def _webhook(node: Node, declared: Mapping[str, Input] | None, namespace: Namespace) -> Webhook:
    fields, dedupe, with_inputs = node.fields(schema.Webhook), None, namespace.with_names("inputs")
    if written := fields.get("dedupe"):
        dedupe = (
            with_inputs.value(written)
            if is_expression(written.data)
            else with_inputs.condition(written)
        )
    if given := fields.get("inputs"):
        if not (isinstance(given.data, dict) or is_expression(given.data)):
            given.expected("an object", "Give each input by name.")
        elif node.report.checking and "send" not in fields:
            _check_inputs(node, given, declared, "webhook")
    for key in ("inputs", "respond"):
        if key in fields and "send" in fields:
            fields[key].refuse(
                f"a webhook with `send` starts no run, so it takes no `{key}`",
                "Remove one of them.",
            )
    wait = fields["respond"].fields(schema.Respond).get("wait") if "respond" in fields else None
    return Webhook(
        plain(fields, "webhook").get("webhook", ""),
        _secret_name(fields["secret"]) if "secret" in fields else "",
        dedupe,
        when=namespace.optional_condition(fields.get("when")),
        inputs=namespace.optional_value(given),
        send=_send(fields["send"], namespace) if "send" in fields else None,
        respond_within=parse_duration(wait.data) if wait else None,
        **plain(fields, "verify"),
    )


def _send(node: Node, namespace: Namespace) -> Send:
    fields = node.fields(schema.Send)
    key = namespace.key(fields["key"]) if "key" in fields else None
    data = namespace.optional_value(fields.get("data"))
    return Send(plain(fields, "event").get("event", ""), key, data)


def _secret_name(node: Node) -> str:
    if isinstance(node.data, str):
        if is_identifier(node.data):
            return node.data
        with suppress(ExpressionSyntaxError):
            match parse_condition(node.data):
                case Expression(path=("secrets", str(name))):
                    return name
    # The message leaves the value out, since it may be the secret itself.
    node.refuse(
        "a webhook's `secret` must name one of the server's secrets, not hold a value",
        "Write `${{ secrets.NAME }}`, and set SUREFOOT_SECRET_NAME on the server.",
    )
    return ""
