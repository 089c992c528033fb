import errno
import json
import logging

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor

from surefoot import transport
from surefoot_server.api.endpoints import SERVICE
from surefoot_server.secrets import Secrets
from surefoot_server.store.history import History
from surefoot_server.store.rows import Rows
from tests.service.rig import APPROVAL, ECHO, answers, listed, loop, refused, step
from tests.services.orchestrator import publish

INVALID, EXHAUSTED = grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED
DECISION = {"run_id": "r", "path": "a", "attempt": 1, "verdict": "succeeded"}


async def test_a_malformed_field_is_named(server, client):
    await publish(client, "it", ECHO, inputs={"days": {"type": "integer"}})
    run_id = (await client.run("it", {"days": 1})).id
    for method, request, field in [
        ("PublishFlow", {}, "source"),
        ("PublishFlow", {"source": "steps: ["}, "source"),
        ("PublishFlow", {"source_bytes": b"\xff\x00\xfe"}, "source"),
        ("GetFlow", {}, "name"),
        ("StartRun", {}, "flow"),
        ("StartRun", {"flow": "x" * 2000}, "flow"),
        ("StartRun", {"flow": "it", "inputs_json": "{"}, "inputs_json"),
        ("StartRun", {"flow": "it", "inputs_json": "[]"}, "inputs_json"),
        ("StartRun", {"flow": "it", "inputs_json": '{"days": NaN}'}, "inputs_json"),
        ("StartRun", {"flow": "it", "inputs_json": '{"days": "x"}'}, "inputs_json"),
        ("StartRun", {"flow": "it", "vars_json": "1"}, "vars_json"),
        ("StartRun", {"flow": "it", "request_id": "x" * 257}, "request_id"),
        ("GetRun", {}, "run_id"),
        ("ListRuns", {"status": "done"}, "status"),
        ("ListRuns", {"page_token": "next"}, "page_token"),
        ("ListSteps", {"run_id": run_id, "page_token": "-1"}, "page_token"),
        ("ListSteps", {"run_id": run_id, "paths": ["a"] * 5001}, "paths"),
        ("ApproveStep", {"run_id": run_id}, "path"),
        ("ReconcileStep", DECISION | {"attempt": 0}, "attempt"),
        ("ReconcileStep", DECISION | {"verdict": "maybe"}, "verdict"),
        ("ReconcileStep", DECISION | {"output_json": "{"}, "output_json"),
        ("ReconcileStep", DECISION | {"verdict": "failed", "output_json": "1"}, "output_json"),
    ]:
        error = await refused(server.call(method, **request))
        assert (error.code(), error.violations[0].field) == (INVALID, field), (method, request)


async def test_an_oversized_request_names_the_limit(server, client):
    await publish(client, "it", ECHO)
    for method, request, limit in [
        ("StartRun", {"flow": "it", "inputs_json": json.dumps({"a": "x" * 2**25})}, "32 MiB"),
        ("StartRun", {"flow": "it", "inputs_json": '{"a":' * 201 + "1" + "}" * 201}, "200 levels"),
        ("StartRun", {"flow": "it", "vars_json": "[" * 10**6}, "200 levels"),
        ("StartRun", {"flow": "it", "inputs_json": f'{{"a": {"9" * 100_001}}}'}, "100,000 digits"),
        ("PublishFlow", {"source": "#" * (4 * 2**20 + 1)}, "4 MiB"),
    ]:
        error = await refused(server.call(method, **request))
        assert error.code() in (INVALID, EXHAUSTED)
        assert limit in error.details()
    assert await listed(client.runs()) == []


async def test_a_message_past_the_limit_of_grpc_is_refused(server):
    unlimited = [("grpc.max_send_message_length", -1)]
    async with transport.open_channel(server.address, None, False, unlimited) as channel:
        send = channel.unary_unary("/surefoot.v1.Orchestrator/StartRun")
        too_much = bytes(transport.MAX_MESSAGE_BYTES + 1)
        error = await refused(send(too_much, metadata=transport.bearer(server.token)))
    assert error.code() is EXHAUSTED
    assert str(transport.MAX_MESSAGE_BYTES) in error.details()


async def test_bytes_that_are_no_request_are_refused(server):
    for method in SERVICE.methods:
        send = server.channel.unary_stream(f"/{SERVICE.full_name}/{method.name}")
        error = await refused(send(b"\x0a\xff", metadata=transport.bearer(server.token)))
        assert error.code() is INVALID
        assert method.input_type.name in error.details()


TEXTS = ["", "\0", "'\"%s{}", "é" * 1000, "x" * 70_000, "-1", "9" * 18, "9" * 30, "٣", "²", "1 "]
TEXTS += ['"\\ud800"', '{"\\ud800": "\\udfff"}', "1e999", "loop-x-1", "loop-1-0", "rows--٣", "a/"]


def awkward_values(field):
    if field.message_type and field.message_type.name == "Timestamp":
        return [{"seconds": seconds, "nanos": -1} for seconds in (-(2**63), 0, 2**63 - 1)]
    if field.message_type and field.message_type.GetOptions().map_entry:
        value = awkward_values(field.message_type.fields_by_name["value"])[-1]
        return [{text: value} for text in TEXTS]
    if field.message_type:
        inner = field.message_type.fields
        return [{one.name: value} for one in inner for value in awkward_values(one)]
    return {
        FieldDescriptor.TYPE_STRING: [[text] for text in TEXTS] if field.is_repeated else TEXTS,
        FieldDescriptor.TYPE_BYTES: [b"", b"\xff\xfe\0", b"\0"],
        FieldDescriptor.TYPE_BOOL: [True],
        FieldDescriptor.TYPE_DOUBLE: [float("nan"), float("inf"), -1, 1e-300, 1e308],
        FieldDescriptor.TYPE_UINT32: [0, 2**32 - 1],
        FieldDescriptor.TYPE_UINT64: [2**63, 2**64 - 1],
    }[field.type]


@pytest.mark.parametrize("method", list(SERVICE.methods), ids=lambda method: method.name)
async def test_no_value_of_any_field_is_an_internal_error(server, client, method, caplog):
    last = {"ApproveStep": APPROVAL, "ReconcileStep": step("each2", fail="unknown")}.get(
        method.name
    )
    await publish(client, "it", loop(2, ECHO), *filter(None, [last]))
    sound = {"flow": "it", "name": "it", "attempt": 1, "verdict": "succeeded", "result_id": "a"}
    sound |= {"path": last["id"] if last else "each"}
    sound |= {"source": json.dumps({"name": "other", "steps": [ECHO]})}
    names, is_fresh = method.input_type.fields_by_name, False
    for field in method.input_type.fields:
        for value in awkward_values(field):
            if not is_fresh:
                sound["run_id"], is_fresh = (await client.run("it")).id, True
            request = {name: sound[name] for name in sound if name in names}
            try:
                await answers(server.call(method.name, **request | {field.name: value}))
                is_fresh = last is None
            except grpc.aio.AioRpcError as error:
                assert error.code().name not in ("INTERNAL", "UNKNOWN"), (field.name, value)
                assert "grpc-status-details-bin" in error.trailing_metadata(), error
    assert [each for each in caplog.records if each.levelno >= logging.ERROR] == []


@pytest.mark.parametrize("method", ["GetRun", "WatchRun"])
async def test_an_internal_error_goes_to_the_log_alone(server, monkeypatch, caplog, method):
    def fail(*_):
        raise RuntimeError("the inner workings")

    monkeypatch.setattr(History, "run", fail)
    error = await refused(server.call(method, run_id="any"))
    assert error.code() is grpc.StatusCode.INTERNAL
    assert "inner workings" not in f"{error} {error.problems}"
    assert "the inner workings" in caplog.text


@pytest.mark.parametrize("key", ["oops", "語" * 300])
async def test_very_many_problems_fit_a_client_with_the_default_limits(server, key):
    steps = [{"id": f"s{number}", "transform": 1, key: 1} for number in range(90)]
    source = json.dumps({"name": "it", "steps": steps})
    error = await refused(server.call("PublishFlow", source=source, file_name=key))
    assert error.code() is INVALID
    assert error.problems
    assert len(error.problems) + error.omitted == 90
    assert error.details().endswith("(and 89 more)")
    details = error.trailing_metadata()["grpc-status-details-bin"]
    escaped = sum(1 if 32 <= byte < 127 else 3 for byte in error.details().encode())
    assert len(details) * 4 / 3 + escaped < 8000  # As they travel.


async def test_a_flow_nested_to_the_limit_is_published_run_and_read(server, client):
    def nested(levels):
        inner = {"id": "deepest", "transform": 7}
        for level in range(levels - 1):
            inner = {"id": f"s{level}", "scope": [inner]}
        return inner

    await publish(client, "deep", nested(64))
    run = await client.run("deep")
    assert (run.output, len(await listed(client.steps(run.id)))) == (7, 64)
    flow = await client.get_flow("deep")
    assert (flow.steps[0].id, flow.definition["steps"]) == ("s62", [nested(64)])
    source = json.dumps({"name": "deeper", "steps": [nested(65)]})
    assert "64" in (await refused(server.call("PublishFlow", source=source))).details()


async def test_a_fault_of_the_machine_is_refused_as_passing(server, client, http, monkeypatch):
    hook = {"webhook": "hook", "secret": "HOOK"}
    await publish(client, "echo", {"id": "a", "transform": "${{ secrets.A }}"}, triggers=[hook])

    def fail(*_):
        raise OSError(errno.EMFILE, "Too many open files", "/etc/secrets")

    monkeypatch.setattr(Secrets, "__getitem__", fail)
    error = await refused(server.call("StartRun", flow="echo"))
    assert (error.code(), error.problems[0].code) == (
        grpc.StatusCode.UNAVAILABLE,
        "server_unavailable",
    )
    assert "/etc" not in error.details()
    async with http.post("/hooks/hook") as answer:
        assert answer.status == 503
    assert await listed(client.runs()) == []


async def test_a_fault_of_the_machine_while_a_run_is_saved_only_delays_it(client, monkeypatch):
    await publish(client, "echo", ECHO)
    faults, write = [OSError(errno.EMFILE, "Too many open files")], Rows.step

    def fail_once(*arguments):
        if faults:
            raise faults.pop()
        return write(*arguments)

    monkeypatch.setattr(Rows, "step", fail_once)
    assert (await client.run("echo")).status == "success"
    assert not faults
