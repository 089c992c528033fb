"""Schedules and webhooks."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from surefoot_server.expressions import (
    Expression,
    ExpressionSyntaxError,
    is_identifier,
    parse_condition,
)
from surefoot_server.flows import schema
from surefoot_server.flows.inputs import input_problems
from surefoot_server.flows.messages import shown
from surefoot_server.flows.model import Input, Schedule, Webhook
from surefoot_server.flows.parsing.field_types import is_expression
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Node, plain
from surefoot_server.flows.parsing.references import References


def read_triggers(
    node: Node | None, inputs: Mapping[str, Input] | None
) -> tuple[tuple[Schedule, ...], tuple[Webhook, ...]]:
    hint = "A trigger is `{schedule: CRON}` or `{webhook: NAME, secret: …}`."
    schedules: list[Schedule] = []
    webhooks: dict[str, Webhook] = {}
    for trigger in node.items("a list", hint) if node else ():
        if trigger.has("schedule"):
            schedules.append(_schedule(trigger, inputs))
        elif trigger.has("webhook"):
            webhook = _webhook(trigger)
            if webhook.name and webhook.name in webhooks:
                trigger.refuse(f"two webhooks are named `{webhook.name}`", "Rename one of them.")
            webhooks[webhook.name] = webhook
        else:
            trigger.refuse(f"{trigger.label} needs `schedule` or `webhook`", hint)
    return tuple(schedules), tuple(webhooks.values())


def _schedule(node: Node, inputs: Mapping[str, Input] | None) -> Schedule:
    fields = node.fields(schema.Schedule)
    if "schedule" in fields:
        _check_cron(fields["schedule"])
    if "timezone" in fields:
        _check_timezone(fields["timezone"])
    given = fields.get("inputs")
    for problem in input_problems(inputs, given.data if given else {}):
        (given or node).refuse(f"in the schedule, {problem.message}", problem.hint or "")
    cron = plain(fields, "schedule").get("schedule", "")
    return Schedule(cron, **plain(fields, "timezone", "inputs"))


def _check_cron(node: Node) -> None:
    from cronsim import CronSim, CronSimError

    hint = "Give minute, hour, day of month, month and day of week, such as `0 9 * * MON-FRI`."
    try:
        # A fixed start keeps a stored flow valid whenever it is read.
        if next(CronSim(node.data, datetime(2000, 1, 1, tzinfo=UTC)), None) is None:
            node.refuse(f"the schedule {shown(node.data)} is never due", hint)
    except (CronSimError, ValueError) as error:
        node.refuse(f"{shown(node.data)} is not a cron expression: {str(error).lower()}", hint)


def _check_timezone(node: Node) -> None:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        ZoneInfo(node.data)
    except (KeyError, ValueError, OSError):
        hint = node.report.suggest(node.data, available_timezones())
        node.refuse(
            f"{shown(node.data)} is not a time zone",
            hint or "Use an IANA name, such as Europe/Berlin.",
        )


def _webhook(node: Node) -> Webhook:
    fields = node.fields(schema.Webhook)
    namespace = Namespace(References(), frozenset({"inputs", "body", "headers"}))
    dedupe = None
    if written := fields.get("dedupe"):
        dedupe = (
            namespace.value(written)
            if is_expression(written.data)
            else namespace.condition(written)
        )
    secret = _secret_name(fields["secret"]) if "secret" in fields else ""
    return Webhook(plain(fields, "webhook").get("webhook", ""), secret, dedupe)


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
