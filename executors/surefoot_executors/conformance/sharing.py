"""The rules for an executor that says it is `shareable`. Any other passes them."""

import asyncio

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.conformance.checks import Check
from surefoot_executors.conformance.subject import (
    SETTLE_SECONDS,
    Subject,
    expect,
    expect_declined,
    expect_failure,
)

# A larger executor is not filled, since each sample really runs.
_MOST_TO_FILL = 64


async def keeps_a_lease_for_each_orchestrator(it: Subject) -> None:
    if not it.description.shareable:
        return
    silent, heard = (it.execute(_slow(it, sender, lease=1)) for sender in ("silent", "heard"))
    beating = asyncio.create_task(_beat(it, "heard"))
    try:
        expect_failure(await it.within_grace(silent), "lease_expired")
        await asyncio.sleep(SETTLE_SECONDS)
        await it.expect_open(heard)
    finally:
        beating.cancel()


async def passes_an_attempt_to_whoever_sends_it_again(it: Subject) -> None:
    if not it.description.shareable:
        return
    request = _slow(it, "first", lease=1)
    await it.running(request)
    again = it.repeat(request, it.samples.slow)
    again.orchestrator_id = "second"
    call = it.execute(again)
    await _beat(it, "second", times=10)
    await it.expect_open(call)
    beating = asyncio.create_task(_beat(it, "first"))
    try:
        expect_failure(await it.within_grace(call), "lease_expired")
    finally:
        beating.cancel()


async def shares_its_capacity(it: Subject) -> None:
    if not it.description.shareable:
        return
    capacity = it.description.capacity
    count = capacity if capacity <= _MOST_TO_FILL else 1
    calls = await asyncio.gather(*(it.running(_slow(it, "first")) for _ in range(count)))
    used = (await it.heartbeat(sender="second")).used_by_others
    expect(used >= count, f"another has {count} running, but used_by_others is {used}")
    used = (await it.heartbeat(sender="first")).used_by_others
    expect(used < count, "used_by_others counts the caller's own attempts")
    if count == capacity:
        request = it.request(it.samples.succeeds)
        request.orchestrator_id = "second"
        expect_declined(await it.execute(request), pb.DECLINED_FULL)
        expect_declined(await it.execute(request), pb.DECLINED_NOT_STARTED)
    await it.expect_open(calls[0])


def _slow(it: Subject, sender: str, **seconds: float) -> pb.ExecuteRequest:
    request = it.request(it.samples.slow, **seconds)
    request.orchestrator_id = sender
    return request


async def _beat(it: Subject, sender: str, times: int = 1000) -> None:
    for _ in range(times):
        await it.heartbeat(sender=sender)
        await asyncio.sleep(0.1)


CHECKS: list[Check] = [
    keeps_a_lease_for_each_orchestrator,
    passes_an_attempt_to_whoever_sends_it_again,
    shares_its_capacity,
]
