"""When runs get to start: circuit breakers, the run before, and room in memory."""

from surefoot_server.engine.state import Claim
from tests.engine.rig import fails, gives, virtual
from tests.flows.building import GET, flow, step, value

BREAKER = {"failures": 2, "cooldown": "1m"}
GUARDED = flow(step(http=GET), circuit_breaker=BREAKER)


async def one_by_one(rig, count, of=GUARDED):
    for _ in range(count):
        await rig.start(of)
        await rig.rest(1)


def statuses(rig, runs):
    return [rig.run(run).status for run in runs]


@virtual
async def test_after_the_cooldown_one_run_goes_and_its_success_releases_the_rest(rig):
    rig.answers["a"] = [fails(), fails(), fails(), gives(takes=5)]
    await one_by_one(rig, 2)
    held = [await rig.start(GUARDED) for _ in range(4)]
    await rig.rest(58)
    assert statuses(rig, held) == ["queued"] * 4
    await rig.restart()
    await rig.rest(2)
    assert statuses(rig, held) == ["failed", "queued", "queued", "queued"]
    await rig.rest(60)
    assert statuses(rig, held) == ["failed", "running", "queued", "queued"]
    await rig.rest()
    assert statuses(rig, held) == ["failed", "success", "success", "success"]
    assert rig.elapsed == 131


@virtual
async def test_only_failures_in_a_row_count(rig):
    rig.answers["a"] = [fails(), gives(), fails(), gives()]
    await one_by_one(rig, 4)
    assert rig.calls["a"] == 4


@virtual
async def test_rejections_and_cancellations_do_not_count(rig):
    asks = flow(step(approval={"message": "m"}), circuit_breaker=BREAKER | {"failures": 1})
    rejected, cancelled = await rig.start(asks), await rig.start(asks)
    await rig.rest()
    await rig.commands.approve(rejected, "a", True, "", "")
    await rig.commands.cancel(cancelled)
    await rig.rest()
    later = await rig.start(asks)
    await rig.rest()
    assert statuses(rig, [rejected, cancelled, later]) == ["failed", "cancelled", "waiting"]


@virtual
async def test_cancelling_held_runs_leaves_the_next_to_go_first(rig):
    rig.answers["a"] = [fails(), fails(), gives()]
    await one_by_one(rig, 2)
    held = [await rig.start(GUARDED) for _ in range(3)]
    await rig.rest(1)
    for run in held[:2]:
        await rig.commands.cancel(run)
    await rig.rest()
    assert statuses(rig, held) == ["cancelled", "cancelled", "success"]
    assert (rig.calls["a"], rig.elapsed) == (3, 61)


@virtual
async def test_runs_queue_behind_the_one_before_across_a_restart(rig):
    waits, runs = flow(value(wait_after="1h")), [""]
    for _ in range(3):
        runs.append(await rig.start(waits, claims=[Claim("schedule f 0")]))
    await rig.rest(1)
    await rig.restart()
    await rig.rest()
    assert [rig.run(run).ended_at - rig.run(run).created_at for run in runs[1:]] == [
        3600,
        7200,
        10800,
    ]


@virtual
async def test_runs_past_the_room_in_memory_queue_and_go_in_order(rig):
    rig.most_walks, rig.answers["a"] = 3, [gives(takes=10)]
    await rig.restart()
    await rig.rest()
    runs = []
    for _ in range(10):
        runs.append(await rig.start(flow(step(http=GET))))
        await rig.rest(0.001)
    assert statuses(rig, runs) == ["running"] * 3 + ["queued"] * 7
    await rig.commands.cancel(runs.pop())
    await rig.rest()
    ends = [rig.run(run).ended_at for run in runs]
    assert ends == sorted(ends)
    assert (rig.calls["a"], round(rig.elapsed)) == (9, 30)


@virtual
async def test_a_backlog_of_one_flow_holds_up_no_other(rig):
    rig.most_walks, rig.answers["a"] = 50, [gives(takes=600)]
    await rig.restart()
    backlog = [await rig.start(flow(step(http=GET), name="busy")) for _ in range(200)]
    await rig.rest(1)
    other = await rig.start(flow(step(transform=1, wait_after="1m")))
    await rig.rest(61)
    assert statuses(rig, backlog) == ["running"] * 50 + ["queued"] * 150
    assert rig.run(other).status == "success"


@virtual
async def test_waiting_runs_take_no_room(rig):
    rig.most_walks = 2
    await rig.restart()
    runs = [await rig.start(flow(value(wait_after="1d"))) for _ in range(20)]
    await rig.rest(1)
    assert (statuses(rig, runs), rig.harness.engine.walking) == (["waiting"] * 20, 0)
    await rig.rest()
    assert (statuses(rig, runs), rig.elapsed) == (["success"] * 20, 86400)


@virtual
async def test_waiting_for_an_executor_is_no_attempt_and_counts_toward_no_timeout(rig):
    rig.executors.ready, rig.answers["a"] = False, [gives(takes=4)]
    run = await rig.start(flow(step(http=GET, timeout=5), timeout=5))
    await rig.rest(3600)
    queued = rig.steps(run)["a"]
    assert (queued.status, queued.wait.reason, queued.attempts) == ("queued", "executor", [])
    rig.executors.ready = True
    rig.executors.served.put_nowait("http")
    await rig.rest(1)
    assert (rig.steps(run)["a"].status, rig.steps(run)["a"].wait) == ("running", None)
    await rig.rest()
    assert rig.run(run).status == "success"
