"""How a run stands, and the commands that a person can type next."""

import shlex
import sys
from collections.abc import AsyncIterator

from surefoot import words
from surefoot.async_client import AsyncClient
from surefoot.records import Json, Run, Step
from surefoot_cli import reports
from surefoot_cli.display import phrases
from surefoot_cli.display.text import line, lines
from surefoot_cli.settings import CLIENT, RUNNER, Settings, options_of

OUTPUT_CHARACTERS = 4000
LISTED_STEPS = 20


def command(settings: Settings, name: str, *parts: str) -> str:
    """A command to copy, with those typed settings of the present one that it takes."""
    typed: list[str] = []
    for field, option in options_of(CLIENT if name in ("show", "audit") else RUNNER).items():
        if field in settings.typed and field != "json" and not field.endswith("token"):
            value = getattr(settings, field)
            for each in value if option.multiple else [value]:
                typed += [option.flag] if option.is_flag else [option.flag, str(each)]
    return shlex.join(["surefoot", name, *parts, *typed])


def print_outcome(run: Run, settings: Settings) -> None:
    took = f" in {phrases.elapsed(run.created_at, run.ended_at)}" if run.ended_at else ""
    print(f"Run {run.id}: {phrases.run_status(run)}{took}")
    if run.labels:
        print("Labels:", line(", ".join(map("=".join, sorted(run.labels.items())))))
    if run.error:
        step = f"step {line(run.error.step_id)}: " if run.error.step_id else ""
        print(f"Error: {step}{phrases.error(run.error)}")
        _print_traceback(run.error.details)
    if run.output is not None:
        text = reports.to_text(run.output, indent=2)
        print("Output:", "\n".join(lines(text[:OUTPUT_CHARACTERS])))
        if len(text) > OUTPUT_CHARACTERS or '"$large"' in text:
            print(f"… for all of it: {command(settings, 'show', run.id, '--json')}")


def print_step(step: Step) -> None:
    took = phrases.took(step)
    print(f"{phrases.step_label(step)}: {phrases.step_status(step)}  {took}".rstrip())
    for attempt in step.attempts:
        place = f" on {line(attempt.executor)}" if attempt.executor else ""
        start = f", {attempt.started_at.astimezone():%F %T}" if attempt.started_at else ""
        print(f"  Attempt {attempt.number}{start}{place}")
        if attempt.error:
            effect = words.EFFECTS.get(attempt.effect or "")
            print(f"    {phrases.error(attempt.error)}" + (f" {effect}." if effect else ""))
        if attempt.decision:
            note = f": {line(attempt.decision.note)}" if attempt.decision.note else ""
            print(f"    Reconciled as {attempt.decision.verdict}{note}")
        _print_value("    Late result", attempt.late_result)
    for note in phrases.ending(step):
        print(f"  {note}")
    _print_value("Inputs", step.inputs)
    _print_value("Output", step.output)
    _print_value("Error details", (step.error and step.error.details) or None)


async def print_next_steps(client: AsyncClient, run: Run, settings: Settings) -> None:
    async for text in _next_steps(client, run, settings):
        print(line(text), file=sys.stderr if settings.json else sys.stdout)


async def _next_steps(client: AsyncClient, run: Run, settings: Settings) -> AsyncIterator[str]:
    for wait in run.waits[:LISTED_STEPS]:
        if wait.reason == "approval" and wait.path:
            yield f"{wait.path} needs an approval" + (f": {wait.message}" if wait.message else ".")
            yield f"  {command(settings, 'approve', run.id, wait.path)}"
            yield f"  {command(settings, 'approve', run.id, wait.path, '--reject')}"
        elif wait.reason == "backup":
            yield "The run may have gone further since the backup. If it is safe to go on:"
            yield f"  {command(settings, 'resume', run.id)}"
    if run.needs_person and run.error and run.error.code == "undo_failed":
        yield "Go on with the undoing once the cause is mended, or give it up:"
        yield f"  {command(settings, 'resume', run.id)}"
        yield f"  {command(settings, 'cancel', run.id, '--no-undo')}"
    if not run.undecided:
        return
    listed = 0
    async for step in client.steps(run.id, to_reconcile=True, brief=True):
        if (listed := listed + 1) > LISTED_STEPS:
            yield f"… and {run.undecided - LISTED_STEPS:,} more to reconcile."
            return
        number = str(step.attempts[-1].number)
        yield f"Find out whether attempt {number} of {step.path} took effect, then type one of:"
        for verdict in ("succeeded", "failed", *([] if run.ended or step.ended else ["retry"])):
            parts = (run.id, step.path, verdict, "--attempt", number)
            yield f"  {command(settings, 'reconcile', *parts)}"


def _print_traceback(details: Json) -> None:
    if isinstance(details, dict) and isinstance(details.get("traceback"), str):
        for text in lines(details["traceback"][-OUTPUT_CHARACTERS:]):
            print(f"  {text}")


def _print_value(title: str, value: Json) -> None:
    if value is not None:
        print(f"{title}:", "\n".join(lines(reports.to_text(value, indent=2))))
