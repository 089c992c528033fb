import stat
from collections import defaultdict

import aiohttp
import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from surefoot import transport
from surefoot_console import create_app
from surefoot_server.api.endpoints import SERVICE
from tests.service.rig import ECHO, EXECUTOR_TOKEN, answers, listed, refused, service
from tests.services.orchestrator import publish

HOOK = {"webhook": "paid", "secret": "${{ secrets.HOOK }}"}
PARTS = {"name": "paid", "action": "cancel"}


def wrong_headers(token):
    given = ["", "Bearer", token, f"Basic {token}", f"Bearer {token}x", f"Bearer {token[:-1]}"]
    return [{}, *({"authorization": value} for value in [*given, f"Bearer {EXECUTOR_TOKEN}"])]


async def test_every_call_but_health_refuses_a_missing_or_wrong_token(server):
    reflection = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]
    by_signed_link = ("GetApproval", "AnswerApproval")
    guarded = [method for method in SERVICE.methods if method.name not in by_signed_link]
    for method in [*guarded, *reflection.methods]:
        send = server.channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")
        for headers in wrong_headers(server.token):
            error = await refused(send(b"", metadata=tuple(headers.items())))
            assert error.code() is grpc.StatusCode.UNAUTHENTICATED, (method.name, headers)
            assert error.problems[0].code == "unauthenticated"


async def test_a_stranger_is_refused_before_its_request_is_read(server):
    call = server.channel.stream_unary("/surefoot.v1.Orchestrator/StartRun")(timeout=20)
    assert await call.code() is grpc.StatusCode.UNAUTHENTICATED  # It has sent no message.


async def test_every_http_route_but_health_refuses_a_missing_or_wrong_token(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_HOOK", "the-hooks-own")
    apps = []

    def console(*access):
        apps.append(create_app(*access))
        return apps[0]

    async with (
        service(tmp_path, console=console, http="127.0.0.1:0") as server,
        aiohttp.ClientSession(f"http://{server.http_address}") as http,
    ):
        await publish(server.client, "hooked", ECHO, triggers=[HOOK])
        statuses = {}
        for route in apps[0].router.routes():
            path = route.resource.canonical.format_map(defaultdict(lambda: "any", PARTS))
            if path == "/sign-in" or path.startswith("/static/"):  # The way to present the token.
                continue
            for headers in wrong_headers(server.token) + wrong_headers("the-hooks-own"):
                async with http.request(
                    route.method, path, headers=headers, allow_redirects=False
                ) as response:
                    statuses.setdefault(path, set()).add(response.status)
        assert statuses.pop("/healthz") == {200}
        assert statuses.pop("/approve/any") == {404}  # Only its signature opens a link.
        assert statuses == {path: {401} for path in [*statuses, "/metrics", "/hooks/paid", "/runs"]}
        assert await listed(server.client.runs()) == []


async def test_reflection_lists_the_services(server):
    stub = reflection_pb2_grpc.ServerReflectionStub(server.channel)
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    call = stub.ServerReflectionInfo([request], metadata=transport.bearer(server.token))
    (answer,) = await answers(call)
    names = {each.name for each in answer.list_services_response.service}
    assert {"surefoot.v1.Orchestrator", "grpc.health.v1.Health"} <= names


@pytest.mark.parametrize("name", ["", "surefoot.v1.Orchestrator"])
async def test_health_needs_no_token(server, name):
    stub = health_pb2_grpc.HealthStub(server.channel)
    request = health_pb2.HealthCheckRequest(service=name)
    for answer in (await stub.Check(request), await stub.Watch(request).read()):
        assert answer.status == health_pb2.HealthCheckResponse.SERVING


async def test_the_token_is_made_once_and_for_its_owner_alone(tmp_path):
    async with service(tmp_path) as first:
        assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
    async with service(tmp_path) as second:
        assert second.token == first.token == (tmp_path / "token").read_text().strip()


async def test_a_given_token_may_end_with_a_line_break_and_is_not_written_down(tmp_path):
    async with service(tmp_path, token="from-a-file\n") as server:
        assert await listed(server.client.runs()) == []
    assert not (tmp_path / "token").exists()
