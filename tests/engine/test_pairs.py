"""Every pair of run settings, against a model that is written straight from the manual."""

import itertools
from dataclasses import dataclass, replace

import pytest

from surefoot_server.flows.kinds import KINDS
from tests.engine.rig import Rig, fails, gives
from tests.flows.building import GET, flow, reads, step, value

_PATH = [reads("'path saw ' + error.code", id="path")]
SETTINGS = {
    "skip_if": {"true": "true", "false": "false"},
    "cache": {"1h": "1h"},
    "timeout": {"10s": 10},
    "retry": {
        "once": {"extra_attempts": 1, "delay": 7},
        "if down": {"delay": 7, "only_if": "error.code === 'down'"},
        "false": False,
    },
    "total_timeout": {"25s": 25},
    "continue_on_error": {"true": True, "if down": "error.code === 'down'"},
    "on_error": {"stop": "stop", "instead": _PATH, "rejoin": {"steps": _PATH, "then": "continue"}},
    "set": {"x": {"x": "${{ result }}"}},
    "stop_if": {name: {"when": "true", "as": name} for name in ("success", "skipped", "error")},
    "wait_after": {"1m": 60},
    "undo": {"yes": [step("back", http=GET)]},
    "sensitive": {"all": True},
    "concurrency": {"1": {"key": "k"}},
    "rate_limit": {"1 in 1s": {"key": "k", "max": 1, "per": 1}},
    # The flow's own.
    "finally": {"yes": [step("end", http=GET)]},
}
CHOICES = [(key, name) for key, names in SETTINGS.items() for name in names]
PAIRS = [
    dict(pair)
    for pair in itertools.combinations(CHOICES, 2)
    if pair[0][0] != pair[1][0]
    and (pair[0], pair[1][0]) != (("continue_on_error", "true"), "on_error")
]
# The error, if any, and the seconds of each attempt. The last repeats.
SERVICES = {
    "well": [(None, 2)],
    "flaky": [("down", 2), (None, 2)],
    "down": [("down", 2)],
    "refusing": [("refused", 2)],
    "slow at first": [(None, 40), (None, 2)],
}
EVENTS = {"never comes": [("event_timeout", 10)], "comes": [(None, 2)]}


@dataclass
class Seen:
    run: str
    step: str
    error: str | None = None
    output: object = None
    calls: int = 0
    elapsed: float = 0
    asked: bool = False


def attempts(chosen, kind, service):
    """The error that gets past the first three layers, the attempts made and the time taken."""
    by_default = "retry" not in chosen and kind == "action"
    delays = (
        [30, 60] if by_default else {"once": [7], "if down": [7, 14]}.get(chosen.get("retry"), [])
    )
    limit, now = 25 if "total_timeout" in chosen else 10**6, 0
    calls = 0
    while True:
        calls += 1
        error, takes = service[min(calls, len(service)) - 1]
        if "timeout" in chosen and takes > 10:
            error, takes = "timeout", 10
        now += takes
        if now > limit:
            return "total_timeout", calls, limit
        declined = (by_default and error == "refused") or (
            chosen.get("retry") == "if down" and error != "down"
        )
        if error is None or declined or calls > len(delays):
            return error, calls, now
        now += delays[calls - 1]
        if now >= limit:
            return "total_timeout", calls, limit


def predict(chosen, kind, service, kept):
    """The flow is the step, and then one whose output is the step's and the variable."""
    if chosen.get("skip_if") == "true":
        return Seen("success", "skipped", output=[None, "unset"])
    error, calls, elapsed = (None, 0, 0) if kept else attempts(chosen, kind, service)
    if error is None:
        if stop := chosen.get("stop_if"):
            run, error = ("failed", "stopped_by_condition") if stop == "error" else (stop, None)
            return Seen(run, "stopped_flow", error, "ok", calls, elapsed)
        output = ["ok", "ok" if "set" in chosen else "unset"]
        elapsed += 60 * ("wait_after" in chosen)
        return Seen("success", "cached" if kept else "success", None, output, calls, elapsed)
    if chosen.get("continue_on_error") in ("true", f"if {error}"):
        output = [error, "unset"]
        return Seen("completed_with_errors", "failed_continued", None, output, calls, elapsed)
    if (path := chosen.get("on_error")) in ("instead", "rejoin"):
        output = f"path saw {error}" if path == "instead" else [f"path saw {error}", "unset"]
        return Seen("success", "failed_handled", None, output, calls, elapsed)
    return Seen("failed", "failed", error, None, calls, elapsed)


def with_undo(chosen, seen, cut_short):
    """A run that fails after the step's own success undoes it, at once and with one call.

    If an action's last attempt was cut short, only a person can say whether there is a success.
    """
    if "undo" in chosen and cut_short and seen.error == "total_timeout":
        return replace(seen, asked=True)
    if "undo" in chosen and seen.error == "stopped_by_condition":
        return replace(seen, step="undone", calls=seen.calls + 1)
    return seen


def with_finally(chosen, seen):
    """It runs once however the run ends, and changes nothing else."""
    return replace(seen, calls=seen.calls + ("finally" in chosen))


def flows_of(chosen, kind):
    inner = step("work", http=GET, retry=False)
    body = {"action": {"http": GET}, "scope": {"scope": [inner]}, "subflow": {"flow": "child"}}
    body["wait_for"] = {"wait_for": {"event": "e", "timeout": 10}}
    settings = {key: SETTINGS[key][name] for key, name in chosen.items()}
    of_flow = {"finally": settings.pop("finally")} if "finally" in chosen else {}
    last = value("last", ["${{ nodes.a.output?.error?.code ?? nodes.a.output }}", "${{ vars.x }}"])
    top = flow(step("a", **body[kind], **settings), last, vars={"x": "unset"}, **of_flow)
    return top, flow(inner, name="child")


async def observe(rig, flows, service):
    rig.answers["a"] = rig.answers["work"] = [
        fails(error, takes, retryable=error == "down") if error else gives("ok", takes)
        for error, takes in service
    ]
    rig.answers["back"] = rig.answers["end"] = [gives()]
    rig.calls.clear()
    run_id = await rig.start(*flows)
    if service is EVENTS["comes"]:
        await rig.rest(2)
        await rig.request(lambda key: rig.harness.engine.send_event("e", "", "ok", [key]))
    await rig.rest()
    if asked := rig.run(run_id).status == "outcome_unknown":
        await rig.commands.reconcile(run_id, "a", rig.calls["a"], "failed")
        await rig.rest()
    run = rig.run(run_id)
    status, error = rig.steps(run_id)["a"].status, run.error and run.error.code
    elapsed = run.ended_at - run.created_at
    return Seen(run.status, status, error, run.output, rig.calls.total(), elapsed, asked)


@pytest.mark.parametrize("chosen", PAIRS, ids=lambda pair: ", ".join(map(" ".join, pair.items())))
def test_pair(chosen, sandbox):
    rig = Rig(sandbox)

    async def try_each_kind_and_service():
        for kind, key in (("action", "http"), ("subflow", "flow"), ("scope", "scope")):
            if not chosen.keys() <= {"finally", *KINDS[key]}:
                continue
            flows = flows_of(chosen, kind)
            for name, service in SERVICES.items():
                await rig.rest(7200)  # What the last service gave has expired.
                seen = await observe(rig, flows, service)
                cut_short = kind == "action" and name == "slow at first"
                predicted = with_undo(chosen, predict(chosen, kind, service, kept=False), cut_short)
                assert seen == with_finally(chosen, predicted), (kind, name)
                if "cache" in chosen:
                    kept = seen.step in ("success", "stopped_flow")
                    await rig.rest(1)  # The rate limit has a place again.
                    again = await observe(rig, flows, service)
                    predicted = with_finally(chosen, predict(chosen, kind, service, kept))
                    assert again == predicted, (kind, name, "again")
        if chosen.keys() <= {"finally", *KINDS["wait_for"]}:
            for name, event in EVENTS.items():
                seen = await observe(rig, flows_of(chosen, "wait_for"), event)
                predicted = replace(predict(chosen, "wait_for", event, kept=False), calls=0)
                assert seen == with_finally(chosen, predicted), name

    rig.play(try_each_kind_and_service)
