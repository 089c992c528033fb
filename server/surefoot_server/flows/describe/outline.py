"""Steps put into words, for `surefoot validate` to print and the console to draw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from surefoot.words import count
from surefoot_server.data import printable
from surefoot_server.flows.checks.retry_safety import declared
from surefoot_server.flows.describe.summaries import length, summary, with_key, written
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.limits import MAX_RETRY_DELAY
from surefoot_server.flows.messages import listed
from surefoot_server.flows.model import (
    Action,
    Declarations,
    ErrorPath,
    PluginKind,
    Retry,
    Step,
    Steps,
    Until,
)


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    summary: str
    # The step does not write this setting, and gets it by default.
    implied: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    role: str
    name: str
    steps: tuple["Outline", ...]
    rejoins: bool = False


@dataclass(frozen=True, slots=True)
class Outline:
    id: str
    name: str
    kind: str
    summary: str
    settings: tuple[Setting, ...]
    # Set on actions, with every gap filled.
    declarations: Declarations | None
    blocks: tuple[Block, ...]


def outline(steps: Steps, plugins: Mapping[str, PluginKind] = {}) -> list[Outline]:
    return [
        Outline(
            id=step.id,
            name=step.name,
            kind=step.kind,
            summary=summary(step),
            settings=(*_before(step), *_attempts(step, plugins), *_on_failure(step), *_after(step)),
            declarations=declared(step, plugins) if isinstance(step.body, Action) else None,
            blocks=tuple(
                Block(role, printable(name), tuple(outline(inner, plugins)), _rejoins(step, role))
                for role, name, inner in step.blocks()
                if inner
            ),
        )
        for step in steps
    ]


def _rejoins(step: Step, role: str) -> bool:
    return role == "on_error" and isinstance(step.on_error, ErrorPath) and step.on_error.rejoins


def _before(step: Step) -> Iterator[Setting]:
    if step.skip_if:
        yield Setting("skip_if", f"Skipped if {written(step.skip_if, bare=True)}")
    if step.cache:
        yield Setting("cache", f"Cache: a success is reused for {format_duration(step.cache)}")
    if limit := step.concurrency:
        attempts = count(limit.limit, "attempt") + with_key(limit.key)
        yield Setting("concurrency", f"Concurrency: at most {attempts} in flight, in all runs")
    if rate := step.rate_limit:
        attempts = count(rate.max, "attempt") + with_key(rate.key)
        words = f"Rate limit: at most {attempts} in any {format_duration(rate.per)}, in all runs"
        yield Setting("rate_limit", words)


def _attempts(step: Step, plugins: Mapping[str, PluginKind]) -> Iterator[Setting]:
    declarations = declared(step, plugins)
    action = step.body if isinstance(step.body, Action) else None
    # Until a plugin's executor is connected, nobody knows what it declares.
    undeclared = bool(action and action.defaults is None and action.kind not in plugins)
    if step.runs_on:
        yield Setting("runs_on", f"Runs only on an executor with the tag {step.runs_on}")
    if step.timeout is not None:
        yield Setting("timeout", f"Timeout: {length(step.timeout)} for each attempt")
    if step.retry:
        yield Setting("retry", _written_retry(step, step.retry, declarations))
    elif step.retry is False:
        yield Setting("retry", "Retry: off, so it is tried once")
    elif action:
        yield Setting("retry", _default_retry(declarations, undeclared), implied=True)
    if step.total_timeout is not None:
        words = f"Total timeout: {length(step.total_timeout)} for all attempts and their waits"
        yield Setting("total_timeout", words)
    if action:
        words = f"Unknown outcome: {_recovery(step, declarations)}"
        implied = step.declarations.recovery is None
        if implied and undeclared and step.declarations.idempotent is None:
            words += ", unless its executor declares otherwise"
        yield Setting("recovery", words, implied)
    elif step.kind == "flow" and step.declarations.recovery in ("suspend", "fail"):
        whose = "an action inside that is not idempotent and has no `recovery`"
        yield Setting("recovery", f"Unknown outcome of {whose}: {_recovery(step, declarations)}")


def _written_retry(step: Step, retry: Retry, declarations: Declarations) -> str:
    words = f"Retry: {_policy(retry)}"
    if retry.only_if:
        words += f", only if {written(retry.only_if, bare=True)}"
    if step.kind in ("scope", "flow"):
        return f"{words}. Each attempt starts again from the first step"
    if not declarations.repeatable:
        return f"{words}. Writing `retry` declares the step safe to retry after its own failure"
    return words


def _default_retry(declarations: Declarations, undeclared: bool) -> str:
    if declarations.repeatable:
        return f"Retry: {_policy(Retry())}, for errors that its executor marks retryable"
    if undeclared:
        return "Retry: tried once, unless its executor declares it idempotent or safe to retry"
    return "Retry: tried once, since it is not declared idempotent or safe to retry"


def _policy(retry: Retry) -> str:
    growth = 2 if retry.backoff == "exponential" else 1
    waits = [min(retry.delay * growth**n, MAX_RETRY_DELAY) for n in range(retry.extra_attempts)]
    schedule = ", ".join(
        f"attempt {number} after {format_duration(wait)}" for number, wait in enumerate(waits, 2)
    )
    delay = format_duration(retry.delay)
    pace = f"exponential from {delay}" if retry.backoff == "exponential" else f"{delay} apart"
    jitter = ", with jitter" if retry.jitter else ""
    return f"{count(retry.extra_attempts, 'extra attempt')}, {pace}{jitter} ({schedule})"


def _recovery(step: Step, declarations: Declarations) -> str:
    if declarations.recovery == "rerun":
        return "it is idempotent, so that is an ordinary failure, and a lost attempt runs again"
    if step.ask:
        took_effect = written(step.ask.took_effect, bare=True)
        return (
            f"runs `{step.ask.step.id}`, then succeeds if {took_effect}, runs again if not "
            "(at most three times), and waits for a person if that cannot tell"
        )
    if declarations.recovery == "fail":
        return "fails with `outcome_unknown`, and is never retried"
    return "never retried; it waits for a person to reconcile it"


def _on_failure(step: Step) -> Iterator[Setting]:
    if step.continue_on_error is True:
        yield Setting("continue_on_error", "On failure: the flow goes on")
    elif step.continue_on_error:
        condition = written(step.continue_on_error, bare=True)
        yield Setting("continue_on_error", f"On failure: the flow goes on if {condition}")
    match step.on_error:
        case "stop":
            yield Setting("on_error", "On error: the run fails, and nothing around it handles that")
        case "other_branches":
            yield Setting("on_error", "On error: the other branches or iterations finish first")
        case ErrorPath(steps, rejoins):
            ending = ", then goes on after this step" if rejoins else " instead of what follows"
            yield Setting("on_error", f"On error: runs {count(len(steps), 'step')}{ending}")


def _after(step: Step) -> Iterator[Setting]:
    if step.sensitive:
        what = listed(step.sensitive, "and") if all(step.sensitive) else "each text and long number"
        yield Setting("sensitive", f"Sensitive: {what} in its output becomes a secret of the run")
    if step.undo:
        steps = count(len(step.undo.steps), "step")
        words = f"Undo: runs {steps} if it succeeds and then its scope or run fails or is cancelled"
        yield Setting("undo", words)
    if step.sets:
        yield Setting("set", f"Sets {listed((f'vars.{name}' for name in step.sets), 'and')}")
    if step.stop_if:
        condition = written(step.stop_if.when, bare=True)
        yield Setting("stop_if", f"Stops the flow as {step.stop_if.outcome} if {condition}")
    if isinstance(step.wait_after, Until):
        yield Setting("wait_after", f"Then waits until {written(step.wait_after.time)}")
    elif step.wait_after is not None:
        yield Setting("wait_after", f"Then waits {length(step.wait_after)}")
