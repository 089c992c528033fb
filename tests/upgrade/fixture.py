"""The data folder that release 0.1.0 wrote, and what must come of it. record.py made it."""

import gzip
import json
from pathlib import Path

from surefoot_cli import reports
from tests.services.polling import eventually
from tests.upgrade.record import TOKEN

_FOLDER = Path(__file__).parent / "format-1"
EXPECTED = json.loads(gzip.decompress((_FOLDER / "expected.json.gz").read_bytes()))
RUNS = EXPECTED["runs"]


def unpack(data, site, monkeypatch):
    data.mkdir(exist_ok=True)
    database = gzip.decompress((_FOLDER / "surefoot.db.gz").read_bytes())
    (data / "surefoot.db").write_bytes(database)
    monkeypatch.setenv("SUREFOOT_SECRET_SITE", site.url)
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", TOKEN)


def only_like(old, new):
    """`new`, less the fields that `old` did not have yet."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only_like(old[key], new.get(key)) for key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [only_like(*pair) for pair in zip(old, new, strict=True)]
    return new


async def assert_shown_as_before(client, capsys, but=()):
    assert {run.id async for run in client.runs()} == set(EXPECTED["shown"])
    for run_id, before in EXPECTED["shown"].items():
        if run_id not in [RUNS[name] for name in but]:
            capsys.readouterr()
            await reports.print_run(client, await client.get_run(run_id))
            shown = json.loads(capsys.readouterr().out)
            assert only_like(before["show"], shown) == before["show"]
            assert [entry.text async for entry in client.logs(run_id)] == before["logs"]


async def assert_all_go_on(client, site):
    """Answers whatever asks for a person, until every run has ended. The site answers 200."""

    async def all_have_ended():
        runs = [run async for run in client.runs() if not run.ended]
        for run in runs:
            async for step in client.steps(run.id, to_approve=True):
                await client.approve(run.id, step.path)
            async for step in client.steps(run.id, to_reconcile=True):
                await client.reconcile(run.id, step.path, "retry", attempt=len(step.attempts))
        return not runs

    await client.resume(RUNS["failed"])
    await eventually(all_have_ended)

    runs = {name: await client.get_run(run_id) for name, run_id in RUNS.items()}
    assert {name: run.status for name, run in runs.items() if run.status != "success"} == {
        "ended": "completed_with_errors",
        "stopped": "skipped",
        "cancelled": "cancelled",
        "first breaker": "failed",
        "handler": "failed",
    }
    outputs = {
        "secret": [len(TOKEN)] * 2,
        "looping": [0, 1, 3],
        "large": [10**6] * 9,
        "error-path": "http_request_failed",
        "unserved": 5,
        "dropped-variable": 0,
    }
    assert {name: runs[name].output for name in outputs} == outputs

    sent = [(it.headers.get("X-Step"), it.headers.get("X-Key")) for it in site.requests]
    in_loop = f"{RUNS['looping']} post"  # Each of its iterations has a key of its own.
    assert [key == EXPECTED["keys"][in_loop] for step, key in sent if step == in_loop] == [False]
    repeated = {step: key for step, key in sent if step in EXPECTED["keys"].keys() - {in_loop}}
    assert repeated == {step: EXPECTED["keys"][step] for step in repeated}
    names = {run_id: name for name, run_id in RUNS.items()}
    assert {(names[step.split()[0]], step.split()[1]) for step in repeated} == {
        ("failed", "ship"),
        ("retrying", "flaky"),
        ("unknown", "charge"),
        ("posting", "charge"),
        ("getting", "look"),
    }
