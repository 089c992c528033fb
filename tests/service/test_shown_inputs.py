import json
from unittest.mock import AsyncMock

from surefoot_server.store import retention
from tests.service.rig import loop, step
from tests.services.orchestrator import publish

ROWS = [{"id": n, "name": f'é "{n}" \x01 1\x01'} for n in range(500)]


async def inputs_of(server, given, *steps):
    await publish(server.client, "each", loop(20, *steps))
    run = await server.client.run("each", given)
    page = await server.call("ListSteps", run_id=run.id)
    return [json.loads(it.inputs_json) for it in page.steps if it.kind != "loop"]


async def stored_characters(server):
    query = """SELECT (SELECT sum(length(inputs)) FROM steps)
        + (SELECT coalesce(sum(length(value)), 0) FROM stored_values)"""
    return (await server._store.database.fetch(query))[0][0]


async def test_a_list_that_every_iteration_is_given_is_stored_once(server):
    given = {"n": "${{ item }}", "rows": "${{ inputs.rows }}"}
    shown = await inputs_of(server, {"rows": ROWS}, step("a", body=given) | {"with": given})
    wanted = [{"n": n, "rows": ROWS} for n in range(20)]
    assert shown == [{"with": it, "config": {"body": it}} for it in wanted]
    assert await stored_characters(server) < 2 * len(json.dumps(ROWS))


async def test_inputs_past_the_limit_are_shown_as_their_start(server):
    given = {"n": "${{ item }}", "text": "${{ inputs.text }}", "last": True}
    shown = await inputs_of(server, {"text": "x" * 300_000}, step("a") | {"with": given})
    whole = '{"with":{"n":0,"text":"' + "x" * 300_000 + '","last":true},"config":{}}'
    assert shown[0] == f"{whole[: 2**18]}… (cut, of {len(whole):,} characters)"
    assert await stored_characters(server) < 3 * 300_000


async def test_inputs_with_a_lone_surrogate_are_shown_whole(server):
    text = "\ud800" * 3000
    shown = await inputs_of(server, {"text": text}, step("a", text="${{ inputs.text }}"))
    assert shown[0]["config"] == {"text": text}


async def test_many_large_inputs_are_removed_in_few_commits(server, monkeypatch):
    given = {"text": "${{ inputs.text }}${{ item }}"}
    await publish(server.client, "each", loop(100, step("a") | {"with": given}))
    await server.client.run("each", {"text": "x" * 3000})
    store, execute = server._store, AsyncMock(wraps=server._store.writer.execute)
    monkeypatch.setattr(store.writer, "execute", execute)
    await retention.remove_runs(store, cutoff=2**40)
    assert not await store.database.fetch("SELECT 1 FROM stored_values")
    assert execute.await_count < 10
