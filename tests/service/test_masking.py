import base64
import json
import logging
from urllib.parse import quote

import pytest

from surefoot_server.api.endpoints import SERVICE
from surefoot_server.telemetry import logs
from tests.service.rig import APPROVAL, answers, listed, loop, refused, service, step
from tests.services.orchestrator import publish

SECRET = 'hunter2 "and/or" Zq8-Zq8'
FORMS = [SECRET, quote(SECRET, safe=""), json.dumps(SECRET)[1:-1]]
FORMS += [base64.b64encode(SECRET.encode()).decode()]
READ = "${{ secrets.KEY }}"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", SECRET)


def assert_masked(shown):
    text = str(shown)
    assert "***" in text
    assert "hunter2" not in text
    assert FORMS[-1] not in text


async def test_no_answer_shows_a_secret(server, client):
    spill = " ".join(FORMS)
    await publish(
        client,
        "leaky",
        step("says", log=[["info", READ], ["info", spill]], output={"it": READ, SECRET: spill}),
        step("fails", fail="none", say=READ) | {"continue_on_error": True, "name": SECRET},
        {"id": "each", "loop": {"items": [READ], "steps": [{"id": "a", "transform": READ}]}},
        step("rows", "read", rows=9000, text=READ + "x" * 1000),
        APPROVAL | {"approval": {"message": READ}},
        step("lost", fail="unknown", say=READ),
        {"id": "end", "fail": {"code": "spilt", "message": READ}},
        description=spill,
        inputs={"given": {"default": SECRET, "description": SECRET}},
    )
    run = {"run_id": (await client.run("leaky")).id}
    (rows,) = (await server.call("ListSteps", **run, paths=["rows"])).steps
    decision = {"path": "lost", "attempt": 1, "verdict": "succeeded", "note": SECRET}
    requests = {
        "PublishFlow": {"source": json.dumps((await client.get_flow("leaky")).definition)},
        "GetFlow": {"name": "leaky", "version": 1},
        "ListFlows": {"name": "leaky"},
        "ListRuns": {},
        "ListIterations": run | {"path": "each"},
        "ReadResult": {"result_id": rows.large_results[0]},
        "ApproveStep": run | {"path": "ask", "by": SECRET, "comment": SECRET},
        "GetRun": run | {"wait": True},
        "ReconcileStep": run | decision | {"output_json": json.dumps(SECRET)},
        "WatchRun": run | {"logs": True},
        "ListSteps": run,
        "ListLogs": run,
        "ResumeRun": run,
        "ReplayRun": run,
        "StartRun": {"flow": "leaky", "version": 1},
        "RollbackFlow": {"name": "leaky", "version": 1},
        **dict.fromkeys(("PauseFlow", "UnpauseFlow"), {"name": "leaky"}),  # noqa: RUF024
        "ListAudit": {},
    }
    for method, request in requests.items():
        assert_masked(await answers(server.call(method, **request)))
    waiting = await client.run("leaky", version=1)
    assert_masked(await server.call("CancelRun", run_id=waiting.id))
    no_users_text = {"ListExecutors", "ListNodes", "Backup", "SendEvent", "WhoAmI", "SignIn"}
    # An editor gets the true text, which only those who may publish can read.
    no_users_text |= {"GetFlowSchema", "CheckFlow", "GetFlowSource"}
    no_users_text |= {"SaveWorkingCopy", "GetWorkingCopy", "ListWorkingCopies"}
    no_users_text |= {"GetApproval", "AnswerApproval"}  # They show a step's own masked record.
    no_users_text |= {"CreateToken", "ListTokens", "RevokeToken", "BackfillFlow"}
    no_users_text |= {"StartBatch", "GetBatch", "StopBatch"}
    no_users_text |= {"ListBatchRuns"}  # It has refusals, which are stored masked.
    assert_masked(await server.call("RetireFlow", name="leaky"))
    assert {*requests, "CancelRun", "RetireFlow", *no_users_text} == set(SERVICE.methods_by_name)


@pytest.mark.both_stores
async def test_what_was_masked_stays_so_when_the_secret_is_gone(tmp_path, worker, monkeypatch):
    async with service(tmp_path, worker) as server:
        await publish(
            server.client,
            "returns",
            step("rows", "read", rows=9000, text=READ + "x" * 1000),
            loop(9, {"id": "big", "transform": READ + "${{ 'x'.repeat(1e6) }}"}),
            {"id": "whole", "transform": READ},
            {"id": "length", "transform": "${{ nodes.whole.output.length }}"},
            output=[READ, "${{ nodes.length.output }}"],
        )
        run = await server.client.run("returns", {"given": SECRET})
    monkeypatch.delenv("SUREFOOT_SECRET_KEY")
    async with service(tmp_path, worker) as server:
        run = await server.client.get_run(run.id)
        assert (run.inputs, run.output) == ({"given": "***"}, ["***", len(SECRET)])
        rows, each, *_, whole, _ = await listed(server.client.steps(run.id))
        assert whole.output == "***"
        assert_masked(await listed(rows.output["rows"]))
        assert_masked(await listed(each.output))


async def test_no_refusal_shows_a_secret(server, client):
    await publish(client, "typed", APPROVAL, inputs={"days": {"type": "integer"}})
    for call in (
        server.call("GetRun", run_id=SECRET),
        server.call("WatchRun", run_id=SECRET),
        server.call("StartRun", flow="typed", inputs_json=json.dumps({"days": 1, SECRET: 1})),
        server.call("PublishFlow", source=json.dumps({"name": "a", SECRET: 1}), file_name=SECRET),
    ):
        error = await refused(call)
        assert_masked([error.details(), error.problems, error.violations])


async def test_a_secret_is_masked_before_a_text_is_cut(client):
    items = ["x" * 190 + READ]
    await publish(client, "cut", loop(0, {"id": "a", "transform": 1}, items=items))
    run = await client.run("cut")
    assert_masked(await listed(client.iterations(run.id, "each")))


@pytest.mark.parametrize("format", ["json", "text"])
async def test_the_servers_log_shows_no_secret(tmp_path, capsys, monkeypatch, format):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    logs.configure("warning", format)
    async with service(tmp_path):
        details = {"text": SECRET, "nested": {"in": [SECRET]}, "other": ValueError(SECRET)}
        logging.getLogger("library").error(" ".join(FORMS), extra=details, exc_info=OSError(SECRET))
    assert_masked(capsys.readouterr().err)
