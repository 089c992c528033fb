"""The blocking client against a fake channel, whose answers each test writes."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc_testing
import pytest
from grpc import StatusCode

from surefoot import Client, InvalidRequest, LimitReached, Unavailable, transport
from surefoot.v1 import orchestrator_pb2 as api
from surefoot.v1 import run_pb2

SERVICE = api.DESCRIPTOR.services_by_name["Orchestrator"]
REFUSED = "failed to connect to all addresses; last error: Connection refused"


def run(status="success", id="r1"):
    return run_pb2.Run(id=id, flow="f", version=1, status=status, created_at={"seconds": 1})


class FakeServer:
    def __init__(self):
        self.channel = grpc_testing.channel([SERVICE], grpc_testing.strict_real_time())

    def answer(self, method, response=None, code=StatusCode.OK, details="", trailers=()):
        """Answers the next call, and returns its request as it was sent."""
        _, request, call = self.channel.take_unary_unary(SERVICE.methods_by_name[method])
        sent = type(request).FromString(request.SerializeToString())
        call.terminate(response, trailers, code, details)
        return sent

    def drop(self, method, details="Socket closed"):
        return self.answer(method, code=StatusCode.UNAVAILABLE, details=details)

    def take_watch(self):
        _, request, call = self.channel.take_unary_stream(SERVICE.methods_by_name["WatchRun"])
        return request.cursor, call


@pytest.fixture
def server(monkeypatch):
    fake = FakeServer()
    monkeypatch.setattr(transport, "open_sync_channel", lambda *_: fake.channel)
    return fake


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(1)
    yield pool.submit
    pool.shutdown(wait=False)


def test_a_change_is_sent_again_with_the_same_request_id(server, background):
    client = Client(connect_timeout=0)
    result = background(client.run, "f")
    sent = [
        server.drop("StartRun"),  # A connection that broke shows that the address is right.
        server.drop("StartRun", REFUSED),
        server.answer("StartRun", api.StartRunResponse(run=run())),
    ]
    assert result.result().status == "success"
    assert sent[0].request_id
    assert sent[0].wait
    assert sent[0] == sent[1] == sent[2]

    background(client.run, "f")
    assert server.answer("StartRun", api.StartRunResponse(run=run())) != sent[0]


def test_a_server_that_never_answered_gets_less_patience(server, background):
    result = background(Client("127.0.0.1:1", connect_timeout=0).get_run, "r1")
    server.drop("GetRun", REFUSED)
    with pytest.raises(Unavailable, match=r"127\.0\.0\.1:1: the connection is refused"):
        result.result()


def test_a_server_that_stays_away_is_given_up_on(server, background):
    result = background(Client(restart_timeout=0).get_run, "r1")
    server.drop("GetRun")
    assert isinstance(result.exception(), Unavailable)


def test_a_refusal_is_not_retried(server, background):
    result = background(Client().start, "f")
    server.answer("StartRun", code=StatusCode.RESOURCE_EXHAUSTED, details="the disk is full")
    assert isinstance(result.exception(), LimitReached)
    assert result.exception().problems[0].message == "the disk is full"


def test_a_list_goes_on_from_the_page_that_failed(server, background):
    result = background(list, Client().runs())
    server.answer("ListRuns", api.ListRunsResponse(runs=[run(id="a")], next_page_token="2"))
    server.drop("ListRuns")
    assert server.answer("ListRuns", api.ListRunsResponse(runs=[run(id="b")])).page_token == "2"
    assert [each.id for each in result.result()] == ["a", "b"]


def test_watch_reconnects_from_its_cursor(server, background):
    updates = Client().watch("r1")
    first = background(next, updates)
    _, call = server.take_watch()
    call.send_response(api.WatchRunResponse(cursor=7))
    assert first.result().cursor == 7

    rest = background(list, updates)
    call.terminate((), StatusCode.UNAVAILABLE, "Socket closed")
    cursor, call = server.take_watch()
    call.send_response(api.WatchRunResponse(cursor=9, run=run()))
    call.terminate((), StatusCode.OK, "")
    assert (cursor, [update.cursor for update in rest.result()]) == (7, [9])


def test_publish_sends_only_files_that_the_flow_names_as_files(server, background, tmp_path):
    for name in ("größe.py", ".env", "e.py"):
        (tmp_path / name).write_text(name)
    steps = [{"id": "a", "name": "reads .env", "script": {"file": "größe.py"}}]
    (tmp_path / "flow.json").write_text(json.dumps({"name": "f", "steps": steps}))
    result = background(Client().publish, tmp_path / "flow.json")
    sent = server.answer("PublishFlow", code=StatusCode.INVALID_ARGUMENT)
    assert list(sent.files) == ["größe.py"]
    assert isinstance(result.exception(), InvalidRequest)
