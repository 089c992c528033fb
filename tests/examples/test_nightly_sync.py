"""The nightly sync example, run for real."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from aiohttp import web

from tests.services.orchestrator import orchestrator
from tests.services.smtp import serving_mail
from tests.services.web import answer_json, serving_site

FLOW = Path(__file__).parents[2] / "examples/nightly-sync/flow.yaml"


async def test_each_night_copies_what_changed_since_the_last_success(tmp_path, monkeypatch):
    # Fifty rows are the fewest of which 2% is a whole row, and take ten seconds at this rate.
    nights, asked_since = [range(50), [7, 8], [8]], []

    async def changes(request):
        if "after" in request.query:
            return web.json_response({"ids": list(nights.pop(0))[1:], "next": None})
        asked_since.append(request.query.get("since"))
        return web.json_response({"ids": [nights[0][0]], "next": "more"})

    with closing(sqlite3.connect(tmp_path / "warehouse.db")) as database:
        database.execute("CREATE TABLE contacts (id PRIMARY KEY, email NOT NULL)")
        async with serving_site() as crm, serving_mail() as mail:
            crm.route("/oauth/token", answer_json({"access_token": "t0ken", "expires_in": 3600}))
            crm.route("/changes", changes)
            for id in range(50):
                email = None if id == 7 else f"to{id}@example.com"
                crm.route(f"/contacts/{id}", answer_json({"email": email}))
            monkeypatch.setenv("SUREFOOT_VAR_crm", crm.url)
            monkeypatch.setenv("SUREFOOT_SECRET_CRM_SECRET", "the client's secret")
            monkeypatch.setenv("SUREFOOT_SECRET_WAREHOUSE", f"sqlite:///{tmp_path}/warehouse.db")
            monkeypatch.setenv("SUREFOOT_SECRET_SMTP", mail.url)
            async with orchestrator(tmp_path / "data", local_executors=True) as server:
                await server.client.publish(FLOW)
                runs = [await server.client.run("nightly-sync") for _ in range(3)]
                steps = [step for run in runs async for step in server.client.steps(run.id)]
        stored = dict(database.execute("SELECT id, email FROM contacts"))

    assert [run.status for run in runs] == ["completed_with_errors", "failed", "success"]
    assert runs[1].error.code == "too_many_failures"
    assert stored == {id: f"to{id}@example.com" for id in range(50) if id != 7}

    assert asked_since[0] is None
    assert asked_since[1] == asked_since[2]
    assert abs(datetime.fromisoformat(asked_since[1]) - runs[0].started_at).total_seconds() < 0.01

    login, *requests = crm.requests
    assert login.target == "/oauth/token"
    assert {seen.headers["Authorization"] for seen in requests} == {"Bearer t0ken"}
    starts = sorted(it.started_at for step in steps if step.kind == "http" for it in step.attempts)
    assert len(starts) == len(requests)
    spans = [sixth - first for first, sixth in zip(starts, starts[5:], strict=False)]
    assert min(spans) >= timedelta(milliseconds=999)

    reports = [each.message for each in mail.mails]
    assert [it["subject"].endswith("is done") for it in reports] == [True, False, True]
    assert json.loads(reports[0].get_content()) == {"copied": 49, "bad": [7]}
