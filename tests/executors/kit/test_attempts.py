import asyncio
import errno
import json
import threading

import grpc
import pytest
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from pydantic import BaseModel

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit import Failure, Kind, NotStarted, Rows, UnusableOutput, ledger
from tests.executors.kit.caller import output


class Config(BaseModel, extra="forbid"):
    port: int


async def echo(config, attempt):
    return attempt.inputs


def raising(error):
    async def run(config, attempt):
        raise error

    return Kind("raises", run)


async def test_describes_its_kinds(serve_kinds):
    caller = await serve_kinds(Kind("echo", echo, config=Config, idempotent=True), capacity=3)
    [kind] = caller.description.kinds
    assert json.loads(kind.config_schema_json)["required"] == ["port"]
    assert (caller.description.capacity, kind.declarations.idempotent) == (3, True)


async def test_reflection_needs_no_token(serve_kinds):
    caller = await serve_kinds(Kind("echo", echo))
    stub = reflection_pb2_grpc.ServerReflectionStub(caller.channel)
    ask = reflection_pb2.ServerReflectionRequest(list_services="")
    [reply] = [reply async for reply in stub.ServerReflectionInfo(iter([ask]))]
    assert "surefoot.v1.Executor" in [s.name for s in reply.list_services_response.service]


async def test_a_bad_config_names_the_field_and_not_the_value(serve_kinds):
    caller = await serve_kinds(Kind("echo", echo, config=Config))
    failure = (await caller.run({"port": "hunter2", "\ud800": "hunter2"})).failure
    assert (failure.code, failure.effect) == ("invalid_config", pb.EFFECT_NONE)
    assert "hunter2" not in failure.message
    assert (await caller.run({"port": "hunter2"})).failure.message.startswith("port: ")


@pytest.mark.parametrize("inputs_json", ["{", "[]", '{"a": NaN}'])
async def test_bad_inputs_have_no_effect(serve_kinds, inputs_json):
    caller = await serve_kinds(Kind("echo", echo))
    request = caller.request()
    request.inputs_json = inputs_json
    failure = (await caller.execute(request)).failure
    assert (failure.code, failure.effect) == ("invalid_input", pb.EFFECT_NONE)


async def test_a_failure_keeps_its_fields(serve_kinds):
    error = Failure("no", "a \ud800", details={"a": "\ud800"}, retryable=True, retry_after=1.5)
    failure = (await (await serve_kinds(raising(error))).run()).failure
    assert (failure.code, failure.message, failure.retryable) == ("no", "a \\ud800", True)
    assert json.loads(failure.details_json) == {"a": "\ud800"}
    assert (failure.retry_after.ToMilliseconds(), failure.effect) == (1500, pb.EFFECT_POSSIBLE)


@pytest.mark.parametrize("error", [KeyError("x"), SystemExit(1), asyncio.CancelledError()])
async def test_an_unexpected_exception_is_an_unknown_outcome(serve_kinds, error):
    response = await (await serve_kinds(raising(error))).run()
    assert (response.failure.code, response.failure.effect) == ("executor_error", pb.EFFECT_UNKNOWN)
    assert type(error).__name__ in response.log[0].text


async def test_work_whose_output_is_unusable_is_still_a_success(serve_kinds):
    caller = await serve_kinds(raising(UnusableOutput("result_too_large", "too much")))
    assert (await caller.run()).success.unusable_output.code == "result_too_large"
    caller = await serve_kinds(Kind("set", lambda config, attempt: {1}))
    assert (await caller.run()).success.unusable_output.code == "invalid_output"


async def test_a_stop_is_reported_after_the_clean_up_with_the_latest_effect(serve_kinds):
    cleaning, may_end = asyncio.Event(), asyncio.Event()

    async def run(config, attempt):
        attempt.log("begun")
        try:
            await asyncio.Event().wait()
        finally:
            cleaning.set()
            await may_end.wait()
            attempt.effect = "none"

    caller = await serve_kinds(Kind("slow", run))
    request = caller.request()
    call = caller.execute(request)
    await caller.first_line(request)
    await caller.cancel(request)
    await cleaning.wait()
    await caller.cancel(request)
    may_end.set()
    failure = (await call).failure
    assert (failure.code, failure.effect, failure.retryable) == ("cancelled", pb.EFFECT_NONE, False)


@pytest.mark.parametrize("gives_up", [True, False])
async def test_a_thread_is_waited_for_and_its_real_outcome_reported(serve_kinds, gives_up):
    def run(config, attempt):
        attempt.stopping.wait()
        if gives_up:
            attempt.raise_if_stopping()
        return attempt.time_left()

    response = await (await serve_kinds(Kind("thread", run))).run(time_allowed=0.3)
    if gives_up:
        failure = response.failure
        assert (failure.code, failure.retryable) == ("timeout", True)
        assert failure.effect == pb.EFFECT_UNKNOWN
    else:
        assert output(response) == 0


async def test_an_attempt_with_no_time_never_begins(serve_kinds):
    caller = await serve_kinds(raising(AssertionError()))
    failure = (await caller.run(time_allowed=0)).failure
    assert (failure.code, failure.effect) == ("timeout", pb.EFFECT_NONE)


async def test_capacity_is_only_advice(serve_kinds):
    everyone = threading.Barrier(40)
    caller = await serve_kinds(Kind("meet", lambda config, attempt: everyone.wait(30)), capacity=1)
    responses = await asyncio.gather(*(caller.run() for _ in range(40)))
    assert sorted(map(output, responses)) == list(range(40))


async def test_past_the_bound_the_oldest_outcome_is_forgotten(serve_kinds, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_KEPT_BYTES", 150_000)
    caller = await serve_kinds(Kind("echo", echo))
    old, new = (caller.request(inputs={"a": "x" * 100_000}) for _ in range(2))
    await caller.execute(old)
    await caller.execute(new)
    assert (await caller.execute(old)).declined == pb.DECLINED_FORGOTTEN
    assert (await caller.execute(new)).HasField("success")


def make_rows(config, attempt):
    rows = Rows()
    rows.extend({"n": n, "pad": "é" * 500} for n in range(config["count"]))
    return {"before": 1, "rows": rows, "row_count": len(rows)}


@pytest.mark.parametrize("count", [0, 3000])
async def test_few_rows_are_inline(serve_kinds, count):
    result = output(await (await serve_kinds(Kind("rows", make_rows))).run({"count": count}))
    assert list(result) == ["before", "rows", "row_count"]
    assert [row["n"] for row in result["rows"]] == list(range(count))


async def test_many_rows_are_paged_until_acknowledged(serve_kinds):
    caller = await serve_kinds(Kind("rows", make_rows))
    request = caller.request({"count": 9000})
    response = await caller.execute(request)
    assert response.success.paged_key == "rows"
    assert output(response) == {"before": 1, "row_count": 9000}
    read = pb.ReadPagesRequest(attempt_id=request.attempt_id)
    for _ in range(2):
        pages = [json.loads(page.items_json) async for page in caller.call("ReadPages", read)]
        assert [row["n"] for page in pages for row in page] == list(range(9000))
    await caller.heartbeat(request)
    assert await caller.call("ReadPages", read).code() == grpc.StatusCode.NOT_FOUND


async def test_an_internal_error_is_not_shown_to_the_caller(serve_kinds, monkeypatch):
    caller = await serve_kinds(Kind("echo", echo))
    monkeypatch.setattr(ledger.Ledger, "find", lambda *_: {}["private"])
    call = caller.run()
    assert await call.code() == grpc.StatusCode.INTERNAL
    assert "private" not in await call.details()


@pytest.mark.parametrize(
    ("error", "effect", "declined"),
    [
        (NotStarted(), "none", True),
        (OSError(errno.EMFILE, "Too many open files"), "none", True),
        (OSError(errno.EMFILE, "Too many open files"), "unknown", False),
        (OSError(errno.ENOENT, "No such file"), "none", False),
    ],
)
async def test_work_that_could_not_begin_is_declined(serve_kinds, error, effect, declined):
    async def run(config, attempt):
        attempt.effect = effect
        raise error

    response = await (await serve_kinds(Kind("short", run))).run({})
    assert (response.declined == pb.DECLINED_NOT_STARTED) is declined
    assert response.HasField("failure") is not declined
