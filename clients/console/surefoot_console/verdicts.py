"""What each verdict on an undecided attempt leads to, in the run at hand.

It follows docs/failures.md: a failure meets `retry`, then `continue_on_error`, then `on_error`,
on the step and on each step around it in turn. None leaves an `undo` (docs/undo.md).
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.records import Outline, Run, Step
from surefoot_console.ancestry import Level

_DEFAULT_EXTRA_ATTEMPTS = 2
# What follows a name in an expression, such as `.body?.id`. A method's name is no part of it.
_MEMBERS = r"((?:\??\.[A-Za-z_]\w*+(?!\())*)"


@dataclass(frozen=True)
class Verdicts:
    succeeded: str
    failed: str
    retry: str
    can_retry: bool
    is_partly_delivered: bool
    # The members of the output that later steps read, as JSON to fill in. Empty if none reads it.
    output_shape: str


def of_step(root: Run, step: Step, levels: Sequence[Level]) -> Verdicts:
    refused = _refused(step)
    again = (
        f"sends it to {', '.join(refused)} alone"
        if refused
        else "runs it again. If it did take effect, that happens twice"
    )
    gives_up = step.declarations and step.declarations.recovery == "fail"
    roles = {level.role for level in levels}
    is_cancelled = root.cancelling and not roles & {"undo", "finally"}
    if not (root.ended or is_cancelled or step.ended or gives_up):
        return Verdicts(
            succeeded="The run goes on with the output below. The step is not run again.",
            failed=" ".join(_after_failure(step, levels) + _undoing(levels)) or "The step fails.",
            retry=f"This {again}.",
            can_retry=True,
            is_partly_delivered=bool(refused),
            output_shape=_output_shape(levels),
        )
    if _holds_up_undos(root, levels):
        has_undo = "undo" in levels[-1].written
        return Verdicts(
            succeeded="Undoing waits for this answer. "
            + ("This step is then undone too." if has_undo else "This step has no `undo`."),
            failed="Undoing waits for this answer. This step is not undone.",
            retry="The step has ended.",
            can_retry=False,
            is_partly_delivered=bool(refused),
            output_shape=_output_shape(levels[-1:]) if has_undo else "",
        )
    is_resumed = root.status == "failed" and not any(map(_was_handled, levels))
    recorded = "This is only recorded, and nothing runs now."
    return Verdicts(
        succeeded=recorded + " A resume goes on after this step." * is_resumed,
        failed=recorded + f" A resume {again}." * is_resumed,
        retry="The step has ended. " + ("Choose Failed, then resume the run." * is_resumed),
        can_retry=False,
        is_partly_delivered=bool(refused),
        output_shape=_output_shape(levels) if is_resumed else "",
    )


def _holds_up_undos(root: Run, levels: Sequence[Level]) -> bool:
    """For a step that has ended, which the run waits for only to know what there is to undo."""
    record = levels[-1].record if levels else None
    awaited = {wait.path for wait in root.waits if wait.reason == "reconcile"}
    return bool(record and not root.ended and record.path in awaited)


def _undoing(levels: Sequence[Level]) -> list[str]:
    """What failing takes back. The steps that clean up take nothing back."""
    if {level.role for level in levels} & {"undo", "finally"}:
        return []
    if not any(_has_undo(level.flow.steps) for level in levels):
        return []
    return ["A scope, subflow, iteration or run that fails runs the undos of its successes."]


def _has_undo(steps: Sequence[Outline]) -> bool:
    blocks = (block for step in steps for block in step.blocks)
    return any(block.role == "undo" or _has_undo(block.steps) for block in blocks)


def _refused(step: Step) -> list[str]:
    """Those whom a partly delivered email did not reach."""
    attempt = step.attempts[-1]
    error = (attempt.late_result or {}).get("error") or (attempt.error and vars(attempt.error))
    if error and error.get("code") == "email_partly_refused":
        return list((error.get("details") or {}).get("refused", ()))
    return []


def _was_handled(level: Level) -> bool:
    """A resume passes over such a step. It does go into an error path that failed."""
    status = level.record.status if level.record else ""
    return status in ("failed_continued", "failed_handled") and level.role != "ask"


def _after_failure(step: Step, levels: Sequence[Level]) -> list[str]:
    """One sentence for each thing that may take the failure, up to the first that surely does."""
    said: list[str] = []

    def say(condition: str, outcome: str) -> None:
        text = f"{'otherwise, ' if said else ''}{condition}{outcome}."
        said.append(text[0].upper() + text[1:])

    if any(level.role == "undo" for level in levels):
        ending = "undoing stops, and the run fails with `undo_failed`"
    elif levels and levels[0].role == "finally":
        ending = "`finally` stops, which fails a run that would have succeeded"
    else:
        ending = "the run fails"
    came_from = ""
    for level in reversed(levels):
        if came_from == "undo":
            break
        written, name = level.written, f"`{level.outline.id}`"
        if came_from == "ask":
            say("", f"{name} is left with no answer, and waits for a person")
            return said
        if came_from != "on_error":
            if came_from and (retry := _retry_left(level)) is not None:
                outcome = f"{name} starts again from its first step, and this step runs again"
                limits = ["its `only_if` holds"] * ("only_if" in retry)
                limits += ["its `total_timeout` allows"] * ("total_timeout" in written)
                say(f"if {' and '.join(limits)}, " if limits else "", outcome)
                if not limits:
                    return said
            if came_from == "body" and written.get("loop", {}).get("tolerate"):
                outcome = f"this iteration fails and {name} goes on, without running this again"
                say("if `tolerate` allows one more failure, ", outcome)
            if tolerates := written.get("continue_on_error"):
                condition = "" if tolerates is True else "if `continue_on_error` holds, "
                say(condition, f"{name} fails and the run goes on, without running this again")
                if not condition:
                    return said
            if isinstance(written.get("on_error"), list | dict):
                say("", f"{name} fails and its error path runs. This step is not run again")
                return said
            if written.get("on_error") == "stop":
                say("", ending)
                return said
        handler = level.flow.definition.get("on_error") if level.role == "steps" else None
        if isinstance(handler, dict) and handler.get("retry_if") and _may_repeat(step, levels[-1]):
            say(f"if the `retry_if` of `{level.flow.name}` holds, ", "this step runs again")
        came_from = level.role
    if levels:
        say("", f"{ending}. This step runs again only if someone resumes or replays the run")
    return said


def _retry_left(level: Level) -> dict[str, Any] | None:
    """Its `retry`, if that allows one more try. A resume starts the count again."""
    retry = level.written.get("retry")
    if retry in (None, False) or level.record is None:
        return None
    policy = retry if isinstance(retry, dict) else {}
    used = 0
    for attempt in level.record.attempts[:-1]:
        used = used + 1 if attempt.retry_at else 0
    return policy if used < policy.get("extra_attempts", _DEFAULT_EXTRA_ATTEMPTS) else None


def _may_repeat(step: Step, level: Level) -> bool:
    declared = step.declarations
    is_safe = declared and (declared.idempotent or declared.safe_to_retry)
    return bool(is_safe or level.written.get("retry", False) is not False)


def _output_shape(levels: Sequence[Level]) -> str:
    """The last step of a group gives the group's output, so reads of that count too."""
    reads: list[str] = []
    is_wrapped = False
    for level in reversed(levels):
        id = re.escape(level.outline.id)
        node = rf"""\bnodes(?:\??\.{id}|\[\\?["']{id}\\?["']\])\??\.output\b"""
        own = [level.written.get(key) for key in ("set", "stop_if", "wait_after", "undo")]
        found = re.findall(node + _MEMBERS, json.dumps(level.flow.definition, default=str))
        found += re.findall(r"(?<![\w.])result\b" + _MEMBERS, json.dumps(own, default=str))
        is_wrapped = is_wrapped or level.outline.kind in ("loop", "parallel")
        reads += [""] * len(found) if is_wrapped else found
        if not level.is_last or level.role in ("undo", "finally"):
            break
    if not reads:
        return ""
    shape: dict[str, Any] = {}
    for read in reads:
        inner = shape
        for member in re.findall(r"\w+", read):
            inner = inner.setdefault(member, {})
    return json.dumps(shape).replace("{}", "…")
