"""Every call, over gRPC and HTTP, with every kind of token."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import grpc
import pytest

from surefoot import AsyncClient, Conflict, Forbidden, NotFound, Unauthenticated, transport
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api import endpoints, rules
from surefoot_server.api.endpoints import SERVICE
from tests.service.rig import APPROVAL, ECHO, answers, listed, step
from tests.services.orchestrator import publish

ROLES = ["caller", "viewer", "operator", "developer", "admin"]
BY_LINK = "GetApproval AnswerApproval"
ANYONE = (
    f"{BY_LINK} WhoAmI SignIn ListRuns GetRun ListSteps ListIterations ListLogs WatchRun ReadResult"
)
CALLER = f"{ANYONE} StartRun SendEvent"
VIEWER = f"{ANYONE} GetFlow ListFlows ListAudit ListExecutors ListNodes GetBatch ListBatchRuns"
OPERATOR = f"{CALLER} {VIEWER} CancelRun ResumeRun ReplayRun ApproveStep ReconcileStep"
EDITING = "GetFlowSchema CheckFlow ListWorkingCopies"
OPERATOR += " PauseFlow UnpauseFlow BackfillFlow StartBatch StopBatch"
DEVELOPER = f"{OPERATOR} {EDITING} PublishFlow GetFlowSource SaveWorkingCopy GetWorkingCopy"
DEVELOPER += " RollbackFlow RetireFlow"
ADMIN = f"{DEVELOPER} CreateToken ListTokens RevokeToken Backup"
MAY = {
    "caller": CALLER,
    "viewer": VIEWER,
    "operator": OPERATOR,
    "developer": DEVELOPER,
    "admin": ADMIN,
    "elsewhere": f"{BY_LINK} WhoAmI SignIn {EDITING}",
}
WAIT = {"id": "paid", "wait_for": {"event": "paid", "key": "1"}}


def client_of(server, token):
    return AsyncClient(server.address, token.token)


def request_for(method, known):
    """It names the flow `it`, or its run. Beyond that it need not be valid."""
    fields = {name: known[name] for name in known if name in method.input_type.fields_by_name}
    if method.name == "StartBatch":
        return {"filter": {"flow": "it"}, "cancel": {}}
    if "Token" in method.name:
        fields.pop("name", None)
    return fields


async def over_grpc(server, method, fields, token):
    send = server.channel.unary_stream(f"/{SERVICE.full_name}/{method.name}")
    request = getattr(pb, method.input_type.name)(**fields).SerializeToString()
    try:
        await answers(send(request, metadata=transport.bearer(token)))
    except grpc.aio.AioRpcError as error:
        return error.code().name.lower()
    return "ok"


async def over_http(http, method, fields, token):
    headers = dict(transport.bearer(token))
    async with http.post(f"/{SERVICE.full_name}/{method.name}", json=fields, headers=headers) as it:
        return "ok" if it.status == 200 else (await it.json())["code"]


def test_every_call_has_a_rule():
    assert set(rules.RULES) == set(SERVICE.methods_by_name) == set(ADMIN.split())


async def test_each_token_can_make_just_the_calls_of_its_role(server, client, http):
    big = step("big", "read", rows=90, text="x" * 100_000)
    await publish(client, "it", big, {**WAIT, "skip_if": "true"}, output="${{ nodes.big.output }}")
    tokens = {role: (await client.create_token(f"a-{role}", role)).token for role in ROLES}
    tokens["elsewhere"] = (await client.create_token("other", "admin", flows=["other"])).token
    tokens["revoked"] = (await client.create_token("revoked", "admin")).token
    later = datetime.now(UTC) + timedelta(1)
    tokens["expired"] = (await client.create_token("expired", "admin", expires_at=later)).token
    await server._store.writer.execute("UPDATE tokens SET expires_at = 1 WHERE name = 'expired'")
    await client.revoke_token("revoked")
    async with AsyncClient(server.address, tokens["caller"]) as caller:
        run = await caller.run("it")
    known = {"flow": "it", "name": "it", "run_id": run.id, "event": "paid", "path": "big"}
    batch = await client.start_batch(client.calls.resume(""), client.calls.runs(flow="it"))
    known |= {"batch_id": batch.id, "result_id": run.output["rows"].id}
    known |= {"source": json.dumps({"name": "it", "steps": [{**WAIT, "skip_if": "true"}]})}

    for who, token in tokens.items():
        await client.rollback("it", 1)  # The one before may have retired it.
        for method in SERVICE.methods:
            fields = request_for(method, known)
            codes = {await over_grpc(server, method, fields, token)}
            if not method.server_streaming:
                codes.add(await over_http(http, method, fields, token))
            if method.name in BY_LINK.split():
                assert codes == {"invalid_argument"}, (who, method.name)
            elif who not in MAY:
                assert codes == {"unauthenticated"}, (who, method.name)
            elif method.name in MAY[who].split():
                refusals = {"unauthenticated", "permission_denied", "internal"}
                assert not codes & refusals, (who, method.name)
            else:
                assert codes == {"permission_denied"}, (who, method.name)
        async with http.get("/metrics", headers=dict(transport.bearer(token))) as metrics:
            assert metrics.status == (200 if who in ROLES[1:] else 403 if who in MAY else 401)


async def test_a_call_without_a_rule_is_refused_even_to_the_server(client, monkeypatch):
    monkeypatch.delitem(rules.RULES, "ListNodes")
    with pytest.raises(Forbidden, match="no role may use ListNodes"):
        await client.nodes()


async def test_a_caller_sees_only_its_own_runs(server, client):
    await publish(client, "inner", ECHO)
    await publish(client, "it", {"id": "call", "flow": "inner"})
    others = await client.run("it", request_id="first")
    async with client_of(server, await client.create_token("shop", "caller")) as shop:
        own = await shop.run("it", request_id="first")
        assert (own.id != others.id, own.token, others.token) == (True, "shop", None)
        assert [run.id for run in await listed(shop.runs())] == [own.id]
        (call, _) = await listed(shop.steps(own.id))
        assert (await shop.get_run(call.attempts[0].child_run_id)).flow == "inner"
        assert (await shop.get_flow("it", brief=True)).definition is None
        assert [line.text for line in await listed(shop.logs(own.id))] == ["Started by shop."]
        for forbidden in (
            shop.get_run(others.id),
            shop.start("it", vars={"host": "elsewhere"}),
            shop.start("it", draft=1),
            shop.start("it", subflow_drafts={"inner": 1}),
        ):
            with pytest.raises(Forbidden):
                await forbidden


async def test_a_limited_token_lists_and_reaches_only_its_flows(server, client):
    await publish(client, "inner", ECHO)
    await publish(client, "waits", WAIT)
    for name in ("mine", "theirs"):
        await publish(client, name, {"id": "call", "flow": "inner"})
    mine, _ = await client.run("mine"), await client.run("theirs")
    token = await client.create_token("team", "operator", flows=["mine", "inner", "waits"])
    async with client_of(server, token) as team:
        assert [run.id for run in await listed(team.runs())] == [mine.id]
        assert [run.root_run_id for run in await listed(team.runs(flow="inner"))] == [mine.id]
        assert [flow.name for flow in await listed(team.flows())] == ["inner", "mine", "waits"]
        assert {entry.flow for entry in await listed(team.audit())} == {"inner", "mine", "waits"}
        calls = (await team.who_am_i()).calls
        assert "CancelRun" in calls and not {"ListNodes", "PublishFlow"} & set(calls)
        await team.send(pb.SendEventRequest(event="paid"))
        await publish(client, "theirs", WAIT)
        with pytest.raises(Forbidden):
            await team.send(pb.SendEventRequest(event="paid"))


async def test_a_watch_ends_with_its_token(server, client, monkeypatch):
    monkeypatch.setattr(endpoints, "_TRUSTED_FOR", 0)
    await publish(client, "it", APPROVAL)
    run = await client.run("it")
    async with client_of(server, await client.create_token("eve", "viewer")) as eve:
        updates = eve.watch(run.id)
        await anext(updates)
        await client.revoke_token("eve")
        await client.approve(run.id, "ask")
        with pytest.raises(Unauthenticated):
            await anext(updates)


async def test_tokens_have_one_name_each_and_only_their_hash_is_stored(server, client):
    made = await client.create_token("ops", "operator")
    with pytest.raises(Conflict):
        await client.create_token("ops", "viewer")
    with pytest.raises(NotFound):
        await client.revoke_token("nobody")
    assert [(it.name, it.role) for it in await listed(client.tokens())] == [("ops", "operator")]
    for table in ("tokens", "audit", "requests"):
        assert made.token not in str(await server._store.database.fetch(f"SELECT * FROM {table}"))


async def test_the_audit_trail_has_each_change_once_and_no_refusal(server, client, monkeypatch):
    await publish(client, "it", APPROVAL)
    async with client_of(server, await client.create_token("ops", "operator")) as ops:
        run, _ = await asyncio.gather(*(ops.run("it", request_id="one") for _ in range(2)))
        with pytest.raises(Conflict):
            await ops.resume(run.id)
        for _ in range(2):
            await ops.approve(run.id, "ask", by="admin", request_id="two")
        await ops.wait(run.id)
        replay = await ops.replay(run.id)
    trail = [(it.by, it.action, it.flow, it.run_id, it.details) async for it in client.audit()]
    assert trail[::-1] == [
        ("admin", "publish", "it", None, {"published": 1}),
        ("admin", "create_token", None, None, {"name": "ops", "role": "operator"}),
        ("ops", "start", "it", run.id, {}),
        ("ops", "approve", "it", run.id, {"path": "ask", "by": "admin"}),
        ("ops", "replay", "it", replay.id, {"replay_of": run.id}),
        ("ops", "replay", "it", run.id, {"replayed_as": replay.id}),
    ]
    assert len(await listed(client.audit(run_id=run.id))) == 3
    log = [line.text async for line in client.logs(run.id)]
    assert 'Approved by ops: {"path":"ask","by":"admin"}' in log
