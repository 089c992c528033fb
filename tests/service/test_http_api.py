"""The calls as JSON over HTTP."""

import json

import pytest

from surefoot import transport
from tests.service.rig import ECHO, step
from tests.services.orchestrator import publish


@pytest.fixture
def post(server, http):
    async def post(method, body, **headers):
        headers = {"Content-Type": "application/json", **dict(transport.bearer(server.token))} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        path = f"/surefoot.v1.Orchestrator/{method}"
        async with http.post(path, data=body, headers=headers) as answer:
            return answer.status, await answer.json()

    return post


async def test_a_run_is_started_and_awaited_with_either_spelling(client, post):
    await publish(client, "it", ECHO)
    for name in ("inputsJson", "inputs_json"):
        body = json.dumps({"flow": "it", name: '{"n": 10.50}', "wait": True})
        status, answer = await post("StartRun", body)
        assert (status, answer["run"]["outputJson"]) == (200, '{"n":10.50}')


async def test_refusals_have_connects_form(post):
    status, answer = await post("GetRun", '{"runId": "none"}')
    assert (status, answer["code"]) == (404, "not_found")
    assert answer["details"][0]["debug"]["problems"][0]["code"] == "unknown_run"
    for body in ('{"flw": "it"}', "[]", "{", b"\xff", '{"flow": 1}', '{"flow":"a","flow":"b"}'):
        assert (await post("ListRuns", body))[1]["code"] == "invalid_argument", body
    assert (await post("ListRuns", "{}", Content_Type="text/plain"))[0] == 415
    assert [(await post(name, "{}"))[0] for name in ("WatchRun", "Nothing")] == [404, 404]
    assert await post("ListRuns", "") == (200, {})


async def test_a_timeout_ends_the_wait_and_not_the_run(client, post, worker):
    await publish(client, "it", step("slow", gate="slow"))
    run = await client.start("it")
    body = json.dumps({"runId": run.id, "wait": True})
    assert (await post("GetRun", body, Connect_Timeout_Ms="20"))[0] == 504
    worker.gates["slow"].set()
    assert (await post("GetRun", body))[1]["run"]["status"] == "success"
