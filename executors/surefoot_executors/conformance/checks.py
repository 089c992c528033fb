"""The contract, one rule to a function. A function's name is the line that the suite prints."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import pairwise
from typing import Any

import jsonschema
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from surefoot.transport import bearer
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc
from surefoot_executors.conformance.samples import Sample
from surefoot_executors.conformance.subject import (
    SETTLE_SECONDS,
    Broken,
    Subject,
    expect,
    expect_declined,
    expect_failure,
    expect_json,
    expect_status,
    show,
)

Check = Callable[[Subject], Awaitable[None]]
CHECKS: list[Check] = []


def check(function: Check) -> Check:
    CHECKS.append(function)
    return function


@check
async def describes_itself(it: Subject) -> None:
    expect(it.description.instance_id, "instance_id is empty")
    expect(it.description.capacity, "capacity is 0")
    served = {kind.name for kind in it.description.kinds}
    for sample in (it.samples.succeeds, it.samples.fails, it.samples.slow):
        expect(sample.kind in served, f"the kind {sample.kind!r} is not listed")
    for kind in it.description.kinds:
        schema = expect_json(kind.config_schema_json, f"the config schema of {kind.name}")
        try:
            jsonschema.Draft202012Validator.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise Broken(f"the config schema of {kind.name} is invalid: {error.message}") from None
        declared = kind.declarations
        risks = ("", "unknown", "none", "low", "medium", "high")
        recoveries = ("", "suspend", "fail", *["rerun"] * declared.idempotent)
        expect(declared.risk in risks, f"{kind.name} cannot have the risk {declared.risk!r}")
        expect(
            declared.recovery in recoveries, f"{kind.name} cannot recover by {declared.recovery}"
        )


@check
async def answers_health_checks_without_a_token(it: Subject) -> None:
    stub: Any = health_pb2_grpc.HealthStub(it.channel)
    response = await stub.Check(health_pb2.HealthCheckRequest())
    expect(response.status == health_pb2.HealthCheckResponse.SERVING, "it is not SERVING")


@check
async def refuses_a_missing_or_wrong_token(it: Subject) -> None:
    stub = rpc.ExecutorStub(it.channel)
    for metadata in ((), bearer(f"{it.token}x"), bearer(it.token[:-1])):
        for method in pb.DESCRIPTOR.services_by_name["Executor"].methods:
            request = getattr(pb, method.input_type.name)()
            # Writing to a stream that has been refused would hide its status.
            sent = None if method.client_streaming else request
            call = getattr(stub, method.name)(sent, metadata=metadata, timeout=10)
            optional = [StatusCode.UNIMPLEMENTED] * method.server_streaming
            await expect_status(call, method.name, StatusCode.UNAUTHENTICATED, *optional)


@check
async def heartbeats_give_the_instance_and_a_rising_uptime(it: Subject) -> None:
    first = await it.heartbeat()
    await asyncio.sleep(0.05)
    second = await it.heartbeat()
    expect(second.instance_id == it.description.instance_id, "instance_id is not Describe's")
    expect(second.uptime.ToTimedelta() > first.uptime.ToTimedelta(), "uptime did not rise in 50 ms")


@check
async def reports_a_success(it: Subject) -> None:
    sample = it.samples.succeeds
    request = it.request(sample)
    response = await it.execute(request)
    expect(response.success.output_json, f"expected an output, got {show(response)}")
    output = expect_json(response.success.output_json, "output_json")
    if key := response.success.paged_key:
        expect(isinstance(output, dict) and key not in output, "the output must lack paged_key")
        output[key] = []
        async for page in it.call("ReadPages", pb.ReadPagesRequest(attempt_id=request.attempt_id)):
            items = expect_json(page.items_json, "items_json")
            expect(isinstance(items, list) and len(items) == page.count, "a page's count is wrong")
            output[key] += items
    if "output" in sample.model_fields_set:
        expect(output == sample.output, f"the output is not the sample's: {show(response)}")


@check
async def reports_a_failure_as_data(it: Subject) -> None:
    response = await it.execute(it.request(it.samples.fails))
    failure = response.failure
    expect(failure.code and failure.message, f"expected a code and message, got {show(response)}")
    expect_failure(response, it.samples.fails.code or failure.code)
    expect(failure.effect != pb.EFFECT_UNSPECIFIED, "effect is not set")
    details = expect_json(failure.details_json or "{}", "details_json")
    expect(isinstance(details, dict), "details_json is not an object")


@check
async def fails_an_unknown_kind_with_no_effect(it: Subject) -> None:
    response = await it.execute(it.request(Sample(kind="conformance-no-such-kind")))
    expect(response.failure.effect == pb.EFFECT_NONE, f"got {show(response)}")


@check
async def refuses_an_empty_attempt_id(it: Subject) -> None:
    request = it.request(it.samples.succeeds)
    request.attempt_id = ""
    await expect_status(it.execute(request), "Execute", StatusCode.INVALID_ARGUMENT)


@check
async def declines_an_attempt_meant_for_another_instance(it: Subject) -> None:
    request = it.request(it.samples.succeeds)
    request.instance_id += "-other"
    expect_declined(await it.execute(request), pb.DECLINED_OTHER_INSTANCE)


@check
async def declines_an_attempt_that_comes_too_late(it: Subject) -> None:
    request = it.request(it.samples.succeeds)
    request.start_before.CopyFrom((await it.heartbeat()).uptime)
    await asyncio.sleep(0.05)
    expect_declined(await it.execute(request), pb.DECLINED_NOT_STARTED)


@check
async def a_repeated_call_gets_the_kept_outcome(it: Subject) -> None:
    succeeds, fails = it.samples.succeeds, it.samples.fails
    for sample, other in ((succeeds, fails), (fails, succeeds)):
        request = it.request(sample)
        first = await it.execute(request)
        await it.cancel(request)  # Too late to change anything.
        second = await it.execute(it.repeat(request, other))
        expect(second == first, f"first {show(first)}, then {show(second)}")


@check
async def a_repeated_call_joins_the_running_attempt(it: Subject) -> None:
    uptime = (await it.heartbeat()).uptime.ToTimedelta().total_seconds()
    request = it.request(it.samples.slow, start_before=uptime + 1)
    first = await it.running(request)
    await asyncio.sleep(1 - SETTLE_SECONDS)  # `start_before` limits starting, not joining.
    second = await it.running(it.repeat(request, it.samples.succeeds))
    await it.cancel(request)
    expect(await it.within_grace(first) == await it.within_grace(second), "the outcomes differ")


@check
async def never_runs_an_acknowledged_attempt_again(it: Subject) -> None:
    request = it.request(it.samples.succeeds)
    first = await it.execute(request)
    await it.heartbeat(request.attempt_id)
    await it.cancel(request)  # This must not make it look as if it never started.
    second = await it.execute(it.repeat(request, it.samples.fails))
    if second != first:
        expect_declined(second, pb.DECLINED_FORGOTTEN)


@check
async def works_on_after_a_dropped_connection(it: Subject) -> None:
    request = it.request(it.samples.slow)
    async with it.connect() as channel:
        await it.running(request, channel)
    await _expect_still_running(it, request)


@check
async def works_on_after_a_call_misses_its_deadline(it: Subject) -> None:
    request = it.request(it.samples.slow)
    call = it.call("Execute", request, timeout=2 * SETTLE_SECONDS)
    await expect_status(call, "the slow attempt", StatusCode.DEADLINE_EXCEEDED)
    await _expect_still_running(it, request)


async def _expect_still_running(it: Subject, request: pb.ExecuteRequest) -> None:
    await asyncio.sleep(SETTLE_SECONDS)
    call = await it.running(it.repeat(request, it.samples.succeeds))
    await it.cancel(request)
    expect_failure(await it.within_grace(call), "cancelled")


@check
async def stops_at_the_time_allowed(it: Subject) -> None:
    response = await it.execute(it.request(it.samples.slow, time_allowed=SETTLE_SECONDS))
    expect_failure(response, "timeout")


@check
async def stops_when_cancelled(it: Subject) -> None:
    request = it.request(it.samples.slow)
    call = await it.running(request)
    await it.cancel(request)
    expect_failure(await it.within_grace(call), "cancelled")


@check
async def never_starts_an_attempt_that_was_cancelled_first(it: Subject) -> None:
    request = it.request(it.samples.succeeds)
    await it.cancel(request)
    for _ in range(2):
        expect_declined(await it.execute(request), pb.DECLINED_NOT_STARTED)


@check
async def stops_when_the_lease_expires(it: Subject) -> None:
    request = it.request(it.samples.slow, lease=SETTLE_SECONDS)
    response = await it.within_grace(it.execute(request))
    expect_failure(response, "lease_expired")
    expect(response.failure.retryable, "lease_expired is not retryable")
    expect(await it.execute(request) == response, "the outcome was not kept")


@check
async def describe_does_not_renew_the_lease(it: Subject) -> None:
    async def describe() -> None:
        while True:
            await it.call("Describe", pb.DescribeRequest())
            await asyncio.sleep(SETTLE_SECONDS / 5)

    describing = asyncio.create_task(describe())
    try:
        request = it.request(it.samples.slow, lease=SETTLE_SECONDS)
        expect_failure(await it.within_grace(it.execute(request)), "lease_expired")
    finally:
        describing.cancel()


@check
async def heartbeats_renew_the_lease(it: Subject) -> None:
    call = it.execute(it.request(it.samples.slow, lease=1))
    for _ in range(15):
        await asyncio.sleep(0.1)
        await it.heartbeat()
    await it.expect_open(call)


@check
async def treats_batched_attempts_like_others_if_it_takes_them(it: Subject) -> None:
    if not it.description.takes_batches:
        return
    slow, quick, foreign = map(it.request, (it.samples.slow, *[it.samples.succeeds] * 2))
    foreign.instance_id += "-other"
    for request in (slow, quick, foreign):
        request.ClearField("time_allowed")
    call = it.call("ExecuteBatches", [pb.ExecuteBatchesRequest(attempts=[slow, quick, foreign])])
    outcomes: dict[str, pb.ExecuteResponse] = {}
    async for batch in call:
        outcomes.update(batch.outcomes)
        if outcomes.keys() == {quick.attempt_id, foreign.attempt_id}:
            await it.cancel(slow)
    expect(len(outcomes) == 3, f"3 attempts were sent, and {len(outcomes)} answered")
    expect_failure(outcomes[slow.attempt_id], "cancelled")
    expect_declined(outcomes[foreign.attempt_id], pb.DECLINED_OTHER_INSTANCE)
    again = await it.execute(it.repeat(quick, it.samples.fails))
    expect(again == outcomes[quick.attempt_id], f"Execute gave another outcome: {show(again)}")


@check
async def stops_a_batched_attempt_at_the_time_allowed_if_it_takes_them(it: Subject) -> None:
    if not (it.description.takes_batches and it.description.batches_time_limits):
        return
    request = it.request(it.samples.slow, time_allowed=SETTLE_SECONDS)

    async def outcome() -> pb.ExecuteResponse:
        async for batch in it.call(
            "ExecuteBatches", [pb.ExecuteBatchesRequest(attempts=[request])]
        ):
            if batch.outcomes:
                response: pb.ExecuteResponse = batch.outcomes[request.attempt_id]
                return response
        raise Broken("the call ended with no outcome")

    expect_failure(await it.within_grace(outcome()), "timeout")


@check
async def numbers_log_lines_the_same_everywhere(it: Subject) -> None:
    request = it.request(it.samples.succeeds)
    log = (await it.execute(request)).log
    numbers = [0, *(line.number for line in log)]
    expect(all(a < b for a, b in pairwise(numbers)), "the numbers do not rise from 1")
    expect({line.level for line in log} <= {"debug", "info", "warning", "error"}, "unknown level")
    if await _stream(it, "ReadLog", "unseen").code() != StatusCode.UNIMPLEMENTED:
        streamed = [
            line async for part in _stream(it, "ReadLog", request.attempt_id) for line in part.lines
        ]
        expect(streamed == log[: len(streamed)], "ReadLog and Execute give different lines")


@check
async def has_no_log_or_pages_for_an_unseen_attempt(it: Subject) -> None:
    for method in ("ReadLog", "ReadPages"):
        call = _stream(it, method, "unseen")
        await expect_status(call, method, StatusCode.NOT_FOUND, StatusCode.UNIMPLEMENTED)


def _stream(it: Subject, method: str, attempt_id: str) -> Any:
    return it.call(method, getattr(pb, f"{method}Request")(attempt_id=attempt_id))
