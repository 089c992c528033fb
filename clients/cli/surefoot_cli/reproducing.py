"""A flow test that reproduces a run, made from what the API shows of it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from surefoot import values
from surefoot.async_client import AsyncClient
from surefoot.exact_json import Encoder
from surefoot.large import AsyncLargeList
from surefoot.records import Attempt, AuditEntry, Json, Run, Step
from surefoot.v1.orchestrator_pb2 import GetRunRequest
from surefoot_server.flows import load_flow
from surefoot_server.flows.kinds import ACTIONS

_MASK = "***"
# YAML would read these as line breaks, or not at all.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


async def case_of_run(client: AsyncClient, run_id: str) -> str:
    """The text of a test file. Its values are JSON, which YAML reads as it is."""
    answer = await client.send(GetRunRequest(run_id=run_id, omit_steps=True, with_vars=True))
    run: Run = client.record(answer.run)
    steps = [step async for step in client.steps(run.id)]
    changes = [] if run.parent_run_id else [it async for it in client.audit(run_id=run.id)]
    changes.reverse()
    numbers = [it.details["previous"] for it in changes if "previous" in it.details]
    versions = [await _definitions(client, run.flow, it) for it in (*numbers, vars(run))]
    flow, *subflows = versions[0]
    written, given = _text(versions), values.load(answer.vars_json, set(), None)  # type: ignore[arg-type]
    secrets = {
        name for each in versions for it in each for name in load_flow(it).secret_names or ()
    }
    known, inputs = load_flow(flow).inputs, run.inputs
    if known is not None and numbers:  # A later version has added the defaults of its own.
        inputs = {name: value for name, value in inputs.items() if name in known}
    events = [*await _resumes(changes, steps, versions[1:]), *_of_changes(changes, steps)]
    mocks = defaultdict(list)
    for step in steps:
        for attempt in step.attempts if step.kind in ACTIONS else ():
            mocks[step.path].append(await _answer(step, attempt))
    expect = {"status": run.status}
    if run.error:
        expect["error"] = {"code": run.error.code}  # type: ignore[assignment]
    elif run.ended:
        expect["output"] = await _whole(run.output)
    case = {
        "inputs": inputs,
        "vars": {name: value for name, value in given.items() if name in written},
        "secrets": dict.fromkeys(sorted(secrets), _MASK),
        "mocks": mocks,
        "events": _in_order(run, [*_of_steps(steps), *events]),
        "expect": expect,
    }
    lines = [f"# Made from run {run.id}. To test a fix, put the file's path in place of `flow`."]
    lines += (f"# {note}" for note in _left_out(changes, steps))
    lines += [f"flow: {_text(flow)}", *_section("subflows", subflows, "")]
    lines += ["cases:", f"  - name: {_text(f'as run {run.id}')}"]
    return "\n".join(lines + [it for each in case.items() for it in _section(*each, "    ")])


async def _definitions(client: AsyncClient, name: str, numbers: Mapping[str, Json]) -> list[Json]:
    """The flow and then its subflows. `numbers` has the fields of a run that name versions."""
    found = [await client.get_flow(name, numbers.get("version"), draft=numbers.get("draft", 0))]
    for subflow, version in numbers.get("subflow_versions", {}).items():
        found += [await client.get_flow(subflow, version)] if subflow != name else []
    for subflow, draft in numbers.get("subflow_drafts", {}).items():
        found += [await client.get_flow(subflow, draft=draft)] if subflow != name else []
    return [flow.definition for flow in found]


async def _resumes(
    changes: list[AuditEntry], steps: list[Step], later_versions: list[list[Json]]
) -> list[tuple[datetime, Json]]:
    outputs, versions, events = {it.path: it.output for it in steps}, iter(later_versions), []
    for entry in (it for it in changes if it.action == "resume"):
        asked = entry.details
        flow, *subflows = next(versions) if "previous" in asked else [None]
        options = {
            "from": asked.get("from_paths"),
            "outputs": {path: await _whole(outputs.get(path)) for path in asked.get("outputs", ())},
            "forget": asked.get("forget"),
            "flow": flow,
            "subflows": subflows,
        }
        given = {name: value for name, value in options.items() if value}
        events.append((entry.time, {"resume": True, **given}))
    return events


def _left_out(changes: list[AuditEntry], steps: list[Step]) -> Iterator[str]:
    """A step's record has only its last output."""
    given = Counter(path for it in changes for path in it.details.get("outputs", ()))
    for step in steps:
        successes = [it for it in step.attempts if step.kind in ACTIONS and it.error is None]
        if given[step.path] + len(successes) > 1:
            yield f"Left out: what {step.path} gave before a repair, which the run did not keep."
            yield "  Its last output stands in. Put the earlier one back if the failure needs it."


async def _answer(step: Step, attempt: Attempt) -> Json:
    answer: dict[str, Json] = {}
    if attempt.started_at and attempt.ended_at:
        answer["takes"] = _span(attempt.started_at, attempt.ended_at)
    if (error := attempt.error) is None:
        failed_after = step.status in ("failed_continued", "failed_handled")
        return answer | {"output": None if failed_after else _literal(await _whole(step.output))}
    if error.code == "executor_lost":
        return answer | {"lost": True}
    fields = {"code": error.code, "message": error.message, "effect": attempt.effect or "possible"}
    if isinstance(error.details, dict) and error.details:
        fields["details"] = error.details  # type: ignore[assignment]
    is_last_retry = attempt is step.attempts[-1] and step.retry_ended == "attempts_exhausted"
    return answer | {"error": fields | {"retryable": bool(attempt.retry_at or is_last_retry)}}


def _of_steps(steps: list[Step]) -> Iterator[tuple[datetime, Json]]:
    for step in steps:
        for decision in (it.decision for it in step.attempts):
            if decision and decision.time and decision.source != "ask":
                output = {"output": step.output} if decision.verdict == "succeeded" else {}
                yield decision.time, {"reconcile": step.path, "as": decision.verdict, **output}
        if step.ended_at is None:
            continue
        if step.kind == "approval" and step.error and step.error.code == "approval_rejected":
            yield step.ended_at, {"reject": step.path, **_signed(step.error.details)}
        elif step.kind == "approval" and step.status == "success":
            yield step.ended_at, {"approve": step.path, **_signed(step.output)}
        elif step.kind == "wait_for" and step.status == "success":
            config = step.inputs["config"]
            yield (
                step.ended_at,
                {"send": config["event"], "key": config["key"], "data": step.output},
            )


def _of_changes(changes: list[AuditEntry], steps: list[Step]) -> Iterator[tuple[datetime, Json]]:
    resumed_at = max((it.time for it in changes if it.action == "resume"), default=None)
    for entry in (it for it in changes if "subflow_run" not in it.details):
        if entry.action == "cancel":
            yield entry.time, {"cancel": True, "no_undo": entry.details.get("no_undo", False)}
        elif entry.action == "reject" and resumed_at and entry.time < resumed_at:
            # Its step shows only the last time that it was asked.
            path = entry.details.get("path")
            if any(it.path == path and (it.ended_at or resumed_at) >= resumed_at for it in steps):
                yield entry.time, {"reject": path, **_signed(entry.details)}


def _in_order(run: Run, events: list[tuple[datetime, Json]]) -> list[Json]:
    events.sort(key=lambda event: event[0])
    return [{"at": _span(run.created_at, time), **event} for time, event in events]


def _signed(answer: Json) -> Json:
    return {key: answer[key] for key in ("by", "comment") if answer.get(key)}


def _span(start: datetime, end: datetime) -> str:
    return f"{max(round((end - start).total_seconds() * 1000), 0)}ms"


def _literal(value: Json) -> Json:
    """A mock's output may hold expressions, and this one's text must stay text."""
    if isinstance(value, list):
        return list(map(_literal, value))
    if isinstance(value, dict):
        return {key: _literal(member) for key, member in value.items()}
    return value.replace("${{", '${{ "${{" }}') if isinstance(value, str) else value


async def _whole(value: Json) -> Json:
    if isinstance(value, AsyncLargeList):
        value = [item async for item in value]
    if isinstance(value, list):
        return [await _whole(item) for item in value]
    if isinstance(value, dict):
        return {key: await _whole(member) for key, member in value.items()}
    return value


def _section(name: str, value: Json, indent: str) -> list[str]:
    if isinstance(value, list):
        members = [f"- {_text(item)}" for item in value]
    else:
        members = [f"{_text(key)}: {_text(member)}" for key, member in (value or {}).items()]
    return [f"{indent}{name}:", *(f"{indent}  {it}" for it in members)] if members else []


def _text(value: Json) -> str:
    text = Encoder(str, separators=None).encode(value)
    return _UNPRINTABLE.sub(
        lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text
    )
