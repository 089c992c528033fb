"""The cache, from run to run."""

from tests.engine.rig import LOST, fails, gives, virtual
from tests.flows.building import GET, POST, flow, step, value

CACHED = flow(step(http=GET, cache="1h"))


async def statuses(rig, *runs):
    await rig.rest()
    return [rig.steps(run)["a"].status for run in runs]


@virtual
async def test_a_success_is_kept_across_a_restart_until_it_expires(rig):
    rig.answers["a"] = [gives("first"), gives("second")]
    outputs = []
    for down_for in (0, 3599, 2):
        await rig.restart(down_for)
        run = await rig.start(CACHED)
        await rig.rest()
        outputs.append(rig.run(run).output)
    assert outputs == ["first", "first", "second"]


@virtual
async def test_the_key_covers_the_flow_the_definition_and_a_secret(rig):
    async def status(name="f", code="def main(key): ...", after=1):
        cached = step(script=code, cache="1h", with_={"key": "${{ secrets.KEY }}"})
        return await statuses(rig, await rig.start(flow(cached, value("b", after), name=name)))

    rig.answers["a"], rig.secrets["KEY"] = [gives()], "first key"
    await rig.restart()
    assert await status() == ["success"]
    assert await status(after=2) == ["cached"]
    assert await status(name="other") == ["success"]
    assert await status(code="def main(key): return 1") == ["success"]
    rig.secrets["KEY"] = "second key"
    await rig.restart()
    assert await status() == ["success"]


@virtual
async def test_a_changed_secret_is_a_miss_for_a_subflow(rig):
    caller = flow(step(flow="child", cache="1h"))
    child = flow(value(of="${{ secrets.DB.length }}"), name="child")
    for secret, status in [("staging", "success"), ("staging", "cached"), ("live", "success")]:
        rig.secrets["DB"] = secret
        await rig.restart()
        run = await rig.start(caller, child)
        assert await statuses(rig, run) == [status]
        assert rig.run(run).output == len(secret)


@virtual
async def test_a_new_version_of_a_subflow_is_a_miss(rig):
    caller = flow(step(flow="child", cache="1h"))
    for output, status in [(1, "success"), (1, "cached"), (2, "success")]:
        run = await rig.start(caller, flow(value(of=output), name="child"))
        assert await statuses(rig, run) == [status]


@virtual
async def test_no_cache_runs_the_step_and_keeps_the_new_result(rig):
    rig.answers["a"] = [gives("first"), gives("second")]
    for no_cache in (False, True, False):
        run = await rig.start(CACHED, no_cache=no_cache)
        await rig.rest()
    assert (rig.run(run).output, rig.calls["a"]) == ("second", 2)


@virtual
async def test_runs_that_miss_at_once_execute_once_even_across_a_restart(rig):
    rig.answers["a"] = [gives(takes=60)]
    runs = [await rig.start(CACHED) for _ in range(4)]
    await rig.rest(30)
    await rig.restart()
    assert await statuses(rig, *runs) == ["success", "cached", "cached", "cached"]
    assert (rig.calls["a"], rig.elapsed) == (1, 60)


@virtual
async def test_another_run_takes_over_from_one_that_fails_or_is_cancelled(rig):
    rig.answers["a"] = [gives(takes=60), fails(takes=5), gives(takes=5)]
    runs = [await rig.start(CACHED) for _ in range(4)]
    await rig.rest(10)
    await rig.commands.cancel(runs[0])
    assert sorted(await statuses(rig, *runs)) == ["cached", "cancelled", "failed", "success"]


@virtual
async def test_other_runs_wait_while_the_outcome_is_unknown_though_its_run_has_ended(rig):
    rig.answers["a"] = [LOST, gives()]
    pays = flow(step(http=POST, cache="1h"))
    first, second = await rig.start(pays), await rig.start(pays)
    await rig.rest()
    await rig.commands.cancel(first)
    await rig.rest()
    await rig.restart()
    await rig.rest()
    assert (rig.run(second).status, rig.calls["a"]) == ("outcome_unknown", 1)
    await rig.commands.reconcile(first, "a", 1, "failed", None, "")
    assert await statuses(rig, first, second) == ["failed", "success"]


@virtual
async def test_a_decision_frees_the_key_while_its_holder_is_in_an_error_path(rig):
    rig.answers["a"] = [LOST, gives()]
    path = [value("pause", wait_after="1d")]
    pays = flow(step(http=POST, cache="1h", recovery="fail", on_error=path))
    first, second = await rig.start(pays), await rig.start(pays)
    await rig.rest(10)
    await rig.commands.reconcile(first, "a", 1, "failed", None, "")
    await rig.rest(10)
    assert rig.run(second).status == "success"


@virtual
async def test_a_run_needs_a_person_if_the_step_that_it_waits_for_does(rig):
    each = step(
        "each",
        loop={"items": [1, 2], "mode": "parallel", "steps": [step(flow="child", cache="1h")]},
    )
    run = await rig.start(flow(each), flow(step(approval={"message": "m"}), name="child"))
    await rig.rest()
    assert {wait.reason for wait in rig.run(run).waits} == {"approval", "cache"}
    assert rig.run(run).needs_person
