import asyncio
import json

import grpc
import pytest

from surefoot_server.api.endpoints import SERVICE
from surefoot_server.api.rules import RULES
from tests.service.rig import APPROVAL, ECHO, listed, refused, service, step
from tests.services.orchestrator import publish

ON_RUNS = [name for name, rule in RULES.items() if rule.action and rule.scope == "run"]
CHANGES = ["PublishFlow", "StartRun", *ON_RUNS]


def test_every_change_takes_a_request_id():
    for method in SERVICE.methods:
        if RULES[method.name].action and method.name not in ("CreateToken", "BackfillFlow"):
            assert "request_id" in method.input_type.fields_by_name, method.name


def source(**keys):
    return json.dumps({"name": "it", "steps": [ECHO], **keys})


async def request_for(method, client):
    """A request that, carried out twice, would be refused or would leave a trace."""
    steps = {"ResumeRun": step("a", fail="none"), "ReconcileStep": step("a", fail="unknown")}
    await publish(client, "it", steps.get(method, APPROVAL))
    if method == "PublishFlow":
        return {"source": source()}
    if method == "StartRun":
        return {"flow": "it"}
    fields = {
        "ApproveStep": {"path": "ask"},
        "ReconcileStep": {"path": "a", "attempt": 1, "verdict": "retry"},
    }
    return {"run_id": (await client.run("it")).id, **fields.get(method, {})}


async def state(client):
    runs = [await client.wait(run.id) for run in await listed(client.runs())]
    return runs, [await listed(client.steps(run.id)) for run in runs], await listed(client.flows())


def subject(answer):
    return answer.run.id if hasattr(answer, "run") else (answer.flow.version, answer.created)


@pytest.mark.parametrize("method", CHANGES)
@pytest.mark.both_stores
async def test_a_change_is_made_once_even_across_a_restart(tmp_path, worker, method):
    async with service(tmp_path, worker) as server:
        request = await request_for(method, server.client) | {"request_id": "once"}
        before = await state(server.client)
        together = await asyncio.gather(*(server.call(method, **request) for _ in range(3)))
        after = await state(server.client)
        assert after != before
        assert len(after[0]) <= len(before[0]) + 1
    async with service(tmp_path, worker) as server:
        later = await server.call(method, **request)
        assert await state(server.client) == after
    assert len({subject(answer) for answer in [*together, later]}) == 1


async def test_a_publish_that_changed_nothing_does_not_undo_a_later_one(server):
    await server.call("PublishFlow", source=source())
    first = await server.call("PublishFlow", source=source(), request_id="same")
    await server.call("PublishFlow", source=source(description="newer"))
    again = await server.call("PublishFlow", source=source(), request_id="same")
    assert subject(again) == subject(first) == (1, False)
    assert again.flow.latest_version == 2


async def test_an_id_is_for_one_request(server, client):
    await publish(client, "it", ECHO)
    run = (await server.call("StartRun", flow="it", request_id="mine")).run
    assert (await server.call("StartRun", flow="it", request_id="mine", wait=True)).run.id == run.id
    for call in (
        server.call("StartRun", flow="it", inputs_json='{"a": 1}', request_id="mine"),
        server.call("CancelRun", run_id=run.id, request_id="mine"),
    ):
        assert (await refused(call)).code() is grpc.StatusCode.ALREADY_EXISTS


async def test_the_same_values_written_another_way_are_the_same_request(server, client):
    await publish(client, "it", ECHO)
    big = "9" * 5000

    def start(inputs):
        return server.call("StartRun", flow="it", inputs_json=inputs, request_id="mine")

    first = await start(f'{{"a":{big},"b":{{"x":"é","y":[1,2]}}}}')
    again = await start(f'{{"b": {{"y": [1, 2], "x": "\\u00e9"}}, "a": {big}}}')
    assert again.run.id == first.run.id
    other = await refused(start(f'{{"a":{big},"b":{{"x":"é","y":[2,1]}}}}'))
    assert other.code() is grpc.StatusCode.ALREADY_EXISTS


async def test_a_refused_request_does_not_use_up_its_id(server, client):
    await refused(server.call("StartRun", flow="it", request_id="early"))
    await publish(client, "it", ECHO)
    assert (await client.run("it", request_id="early")).status == "success"


async def test_requests_without_an_id_are_each_carried_out(server, client):
    await publish(client, "it", ECHO)
    assert len({(await server.call("StartRun", flow="it")).run.id for _ in range(2)}) == 2
