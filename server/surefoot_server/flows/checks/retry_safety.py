"""Rules on what may run twice. They rest on declarations, which for a plugin are its executor's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from surefoot_server.flows.model import (
    Action,
    Declarations,
    Flow,
    PluginKind,
    Retry,
    Scope,
    Step,
    Steps,
    Transform,
)
from surefoot_server.problems import Problem

UNSAFE_HINT = (
    "Move the step out of what is retried, give it an `undo`, or, if doing it again is harmless, "
    "declare it `safe_to_retry: true`."
)
_IDEMPOTENT_HINT = "If running it twice has the effect of running it once, add `idempotent: true`."


def declared(step: Step, plugins: Mapping[str, PluginKind]) -> Declarations:
    """The step's declarations over its executor's. An unknown executor promises nothing."""
    match step.body:
        case Action(defaults=Declarations() as defaults):
            return step.declarations.over(defaults)
        case Action(kind=kind) if kind in plugins:
            return step.declarations.over(plugins[kind].declarations)
        case Transform():
            return step.declarations.over(Declarations(idempotent=True, risk="none"))
    return step.declarations.over(Declarations())


def with_retrying_scopes(flow: Flow) -> Iterator[tuple[Step, Step | None]]:
    """Every step, with the nearest scope whose retry would run it again."""
    return _inside(flow.top_steps, None)


def _inside(steps: Steps, scope: Step | None) -> Iterator[tuple[Step, Step | None]]:
    for step in steps:
        yield step, scope
        retries = isinstance(step.body, Scope) and isinstance(step.retry, Retry)
        for role, _, inner in step.blocks():
            around = None if role == "undo" else scope  # An undo runs once for each success.
            yield from _inside(inner, step if retries and role == "body" else around)


def check_repeats(flow: Flow, plugins: Mapping[str, PluginKind] | None) -> Iterator[Problem]:
    """Checks the plugin steps if `plugins` is given, and all the others if not."""
    asking = {step.ask.step.id for step in flow.all_steps() if step.ask}
    for step, scope in with_retrying_scopes(flow):
        if (step.kind == "plugin") != (plugins is not None):
            continue
        action = step.body if isinstance(step.body, Action) else None
        declarations = declared(step, plugins or {})
        if action and scope and not (declarations.repeatable or step.undo):
            message = (
                f"a retry of the scope `{scope.id}` would repeat `{step.id}`, "
                "which is neither idempotent nor safe to retry"
            )
            problem = problem_at(flow, step, "unsafe_retry", message, UNSAFE_HINT)
            yield replace(problem, pointer=f"{scope.pointer}/retry")
        undecided = action and plugins is not None and action.kind not in plugins
        if declarations.idempotent or (undecided and step.declarations.idempotent is None):
            continue
        if action and step.id in asking:
            message = "an `ask` step must be idempotent"
            yield problem_at(flow, step, "invalid_run_setting", message, _IDEMPOTENT_HINT)
        elif step.declarations.recovery == "rerun":
            message = "`recovery: rerun` is only for an idempotent step"
            yield problem_at(flow, step, "invalid_run_setting", message, _IDEMPOTENT_HINT)


def problem_at(flow: Flow, step: Step, code: str, message: str, hint: str | None) -> Problem:
    return Problem(code, message, hint, flow.file, step.line, step.id, pointer=step.pointer)
