"""The checks that depend on other flows, or on what executors say of themselves."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from surefoot_server.flows.checks.retry_safety import (
    UNSAFE_HINT,
    check_repeats,
    declared,
    problem_at,
    with_retrying_scopes,
)
from surefoot_server.flows.limits import MAX_INNER_WAIT, check_wait
from surefoot_server.flows.model import (
    Action,
    Flow,
    Loop,
    Parallel,
    Place,
    PluginKind,
    Retry,
    Step,
    Steps,
    Subflow,
    descend,
)
from surefoot_server.problems import Problem


class _Found(NamedTuple):
    flow: Flow
    step: Step

    def __str__(self) -> str:
        return f"`{self.step.id}` in the flow `{self.flow.name}`"


def check_links(
    flow: Flow, subflows: Mapping[str, Flow], plugins: Mapping[str, PluginKind]
) -> list[Problem]:
    """Checks the flow and all that it calls. What the mappings lack is passed over."""
    flows = _reachable(flow, subflows)
    problems = [problem for each in flows.values() for problem in _check_plugins(each, plugins)]
    if flow.subflows():
        problems += _check_retries(flows, plugins)
        problems += _check_caches(flows)
        problems += _check_waits(flows)
    return problems


def _reachable(flow: Flow, subflows: Mapping[str, Flow]) -> dict[str, Flow]:
    flows, pending = {flow.name: flow}, [flow]
    while pending:
        for name in sorted(pending.pop().subflows()):
            if name in subflows and name not in flows:
                flows[name] = subflows[name]
                pending.append(subflows[name])
    return flows


def _check_plugins(flow: Flow, plugins: Mapping[str, PluginKind]) -> Iterator[Problem]:
    steps = [step for step in flow.all_steps() if step.kind == "plugin"]
    if steps:
        yield from check_repeats(flow, plugins)
    for step in steps:
        if isinstance(step.body, Action) and step.body.kind in plugins:
            # Loading a JSON Schema validator is slow, and most flows have no plugin.
            from surefoot_server.flows.checks.plugin_config import config_faults

            hint = f"The executor for `{step.body.kind}` decides what its config may hold."
            for fault in config_faults(step.body.config, plugins[step.body.kind].config_schema):
                yield problem_at(flow, step, "invalid_flow", fault, hint)


def _check_retries(
    flows: Mapping[str, Flow], plugins: Mapping[str, PluginKind]
) -> Iterator[Problem]:
    # These run once for each success or need, so no retry repeats them.
    lists = [it.steps for flow in flows.values() for it in flow.undos.values()]
    lists += [flow.on_needs_person for flow in flows.values()]
    once = {id(step) for steps in lists for step in descend(steps)}

    def is_repeatable(step: Step) -> bool:
        return declared(step, plugins).repeatable

    def is_covered(step: Step) -> bool:
        return is_repeatable(step) or step.undo is not None or id(step) in once

    def is_unsafe(step: Step) -> bool:
        denied = isinstance(step.body, Subflow) and step.declarations.safe_to_retry is False
        return (denied or isinstance(step.body, Action)) and not is_covered(step)

    unsafe = _search(flows, is_unsafe, follow=lambda step: not is_covered(step))
    for flow in flows.values():
        for step, scope in with_retrying_scopes(flow):
            if not isinstance(step.body, Subflow) or is_repeatable(step):
                continue
            scope = None if step.undo else scope
            retried = step if isinstance(step.retry, Retry) else scope
            found = _Found(flow, step) if scope and is_unsafe(step) else unsafe.get(step.body.name)
            if retried and found:
                message = (
                    f"a retry of `{retried.id}` would repeat {found}, "
                    "which is neither idempotent nor safe to retry"
                )
                yield problem_at(flow, step, "unsafe_retry", message, UNSAFE_HINT)


def _check_caches(flows: Mapping[str, Flow]) -> Iterator[Problem]:
    emails = _search(flows, lambda step: step.kind == "email")
    for flow in flows.values():
        for step in flow.all_steps():
            if step.cache and isinstance(step.body, Subflow) and step.body.name in emails:
                message = f"`cache` is not allowed here: {emails[step.body.name]} sends an email"
                hint = "Cache the steps inside the subflow that only read."
                yield problem_at(flow, step, "invalid_run_setting", message, hint)


def _check_waits(flows: Mapping[str, Flow]) -> Iterator[Problem]:
    waits = _search(flows, lambda step: _fixed_wait(step) > MAX_INNER_WAIT)
    for flow in flows.values():
        for step, place in _with_places(flow.top_steps):
            found = waits.get(step.body.name) if isinstance(step.body, Subflow) else None
            if found and (problem := check_wait(_fixed_wait(found.step), place)):
                yield problem_at(
                    flow, step, problem.code, f"{found}: {problem.message}", problem.hint
                )


def _fixed_wait(step: Step) -> float:
    return step.wait_after if isinstance(step.wait_after, int | float) else 0


def _with_places(steps: Steps, place: Place = "top") -> Iterator[tuple[Step, Place]]:
    for step in steps:
        yield step, place
        inside: Place = place
        if isinstance(step.body, Loop | Parallel):
            inside = "loop" if isinstance(step.body, Loop) else "branch"
        for _, _, inner in step.blocks():
            yield from _with_places(inner, inside)


def _search(
    flows: Mapping[str, Flow],
    matches: Callable[[Step], bool],
    follow: Callable[[Step], bool] = lambda _: True,
) -> dict[str, _Found]:
    """For each flow that holds a matching step or calls its way to one, that step.

    Findings spread from flows to their callers, so each call is looked at once, cycles or not.
    """
    found: dict[str, _Found] = {}
    callers: dict[str, list[str]] = defaultdict(list)
    for name, flow in flows.items():
        for step in flow.all_steps():
            if matches(step):
                found.setdefault(name, _Found(flow, step))
            elif isinstance(step.body, Subflow) and follow(step):
                callers[step.body.name].append(name)
    pending = deque(found)
    while pending:
        name = pending.popleft()
        for caller in callers[name]:
            if caller not in found:
                found[caller] = found[name]
                pending.append(caller)
    return found
