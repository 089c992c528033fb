"""Holding a call to its rule."""

from collections.abc import Mapping
from typing import Any

from surefoot_server.api.authentication import CALLER, Authenticator
from surefoot_server.api.rules import METRICS, RULES, VIEWERS, Rule
from surefoot_server.flows.model import WaitFor
from surefoot_server.problems import Refused, refusal
from surefoot_server.store import SqlStore
from surefoot_server.store.tokens import Token


def allowed_calls(token: Token) -> list[str]:
    return [name for name, rule in RULES.items() if _allows(rule, token)]


def check_rule(rule: Rule | None, token: Token, what: str) -> Rule:
    """All that can be judged without reading the request."""
    if rule is None:
        raise refusal("forbidden", f"no role may use {what}", "It needs a rule in api/rules.py.")
    if token.role not in rule.roles:
        roles = " or ".join(sorted(rule.roles))
        raise _beyond_role(token, f"use {what}", roles and f"It needs the role {roles}.")
    if not _allows(rule, token):
        raise beyond_flows(token, what)
    return rule


async def check_request(rule: Rule, token: Token, request: Any, store: SqlStore) -> None:
    for field, roles in rule.fields:
        if token.role not in roles and getattr(request, field):
            raise _beyond_role(token, f"set `{field}`")
    if not (token.flows or only_runs_of(token)):
        return
    if rule.scope == "flow":
        check_flow(request.flow if hasattr(request, "flow") else request.name)
        if other := getattr(request, "with_run", ""):
            for _, top_flow, _ in await store.history.origin_of_run(other):
                check_flow(top_flow)
    elif rule.scope in ("run", "event"):
        for flow, top_flow, starter in await store.history.origin_of_run(request.run_id):
            if not _covers(token, top_flow, starter):
                raise _beyond_runs(token, f"run {request.run_id}")
            if rule.action == "replay":  # A subflow's replay is a top-level run of that flow.
                check_flow(flow)
    elif rule.scope == "result":
        origins = await store.history.origins_of_list(request.result_id)
        if not any(_covers(token, *origin) for origin in origins):
            raise _beyond_runs(token, "this result")
    if rule.scope == "event" and token.flows:
        waiting = {
            flow.name
            for flow in await store.catalog.mentioning(request.event)
            for step in flow.all_steps()
            if isinstance(step.body, WaitFor) and step.body.event == request.event
        }
        if not (waiting and waiting.issubset(token.flows)):
            raise beyond_flows(token, f"just the flows that wait for the event '{request.event}'")


async def check_metrics(authenticator: Authenticator, headers: Mapping[str, str]) -> None:
    check_rule(METRICS, (await authenticator.identify(headers.items())).token, "/metrics")


def check_viewer(deed: str) -> None:
    if (token := CALLER.get().token).role not in VIEWERS:
        raise _beyond_role(token, deed)


def check_flow(name: str) -> None:
    token = CALLER.get().token
    if token.flows and name not in token.flows:
        raise beyond_flows(token, f"flow '{name}'")


def only_runs_of(token: Token) -> str:
    """The token's name if it may read only the runs that it started."""
    return "" if token.role in VIEWERS else token.name


def beyond_flows(token: Token, what: str) -> Refused:
    message = f"the token '{token.name}' is limited to {', '.join(token.flows)}"
    return refusal("forbidden", f"{message}, and does not cover {what}")


def _allows(rule: Rule, token: Token) -> bool:
    return token.role in rule.roles and not (token.flows and rule.scope == "server")


def _covers(token: Token, flow: str, starter: str | None) -> bool:
    return (not token.flows or flow in token.flows) and only_runs_of(token) in ("", starter)


def _beyond_runs(token: Token, what: str) -> Refused:
    if only_runs_of(token):
        return _beyond_role(token, f"read {what}, since it did not start it")
    return beyond_flows(token, what)


def _beyond_role(token: Token, deed: str, hint: str = "") -> Refused:
    message = f"the token '{token.name}' has the role {token.role}, and may not {deed}"
    return refusal("forbidden", message, hint or "Use a token whose role allows it.")
