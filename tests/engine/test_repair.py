"""Resuming on another version, from a step, or with a given output."""

import json

import pytest

from surefoot_server.engine import RunRequest
from surefoot_server.engine.state import Resume, Trial
from surefoot_server.problems import Refused
from tests.engine.rig import fails, gives, virtual
from tests.flows.building import GET, POST, flow, loop, reads, step, value

CHARGE, FETCH = step("charge", http=POST), step("fetch", http=GET)
TYPO = reads("nodes.charge.output.no.such", "ship")
SHIP = reads("nodes.charge.output", "ship")
FAIL = step("no", fail={"code": "failed", "message": "no"})


async def failed(rig, *flows, **options):
    run_id = await rig.start(*flows, **options)
    await rig.rest()
    assert rig.run(run_id).status == "failed"
    return run_id


async def resume(rig, run_id, **options):
    await rig.send(Resume(run_id, **options))
    await rig.rest()
    return rig.run(run_id)


async def plan(rig, run_id, **options):
    return json.loads(await rig.send(Resume(run_id, dry_run=True, **options)))


async def refusal(rig, run_id, **options):
    with pytest.raises(Refused) as refused:
        await rig.send(Resume(run_id, **options))
    assert rig.run(run_id).status == "failed"
    return refused.value.problems[0].code


@virtual
async def test_a_typo_after_a_charge_is_mended_without_charging_again(rig):
    rig.answers["charge"] = [gives("R-1")]
    run_id = await failed(rig, flow(CHARGE, TYPO))
    last = reads("[nodes.ship.output, inputs.by]", "last")
    await rig.publish([flow(CHARGE, SHIP, last, inputs={"by": {"default": "post"}})])
    foreseen = await plan(rig, run_id, version=0)
    assert (foreseen["kept"], foreseen["will_run"]) == (["charge"], ["ship", "last"])
    assert (await resume(rig, run_id)).status == "failed"
    run = await resume(rig, run_id, version=0)
    assert (run.version, run.output, rig.calls["charge"]) == (2, ["R-1", "post"], 1)


@virtual
async def test_a_subflow_goes_on_with_its_new_version_or_under_a_new_name(rig):
    rig.answers["charge"] = [gives("R-1")]
    caller, inner = flow(step("call", flow="inner")), flow(CHARGE, TYPO, name="inner")
    first, second = await failed(rig, caller, inner), await failed(rig, caller, inner)
    await rig.publish([flow(CHARGE, SHIP, name="inner")])
    assert (await resume(rig, first, version=0)).output == "R-1"
    renamed = flow(value("added"), CHARGE, SHIP, name="other")
    await rig.publish([renamed, flow(step("call", flow="other"))])
    assert (await resume(rig, second, version=0)).output == "R-1"
    assert rig.calls["call/charge"] == 2


@virtual
async def test_a_renamed_charge_is_refused_until_it_is_forgotten(rig):
    rig.answers |= {"charge": [gives()], "pay": [gives()]}
    run_id = await failed(rig, flow(loop(CHARGE, items=[1, 2]), FAIL))
    await rig.publish([flow(step("pay", http=POST))])
    assert await refusal(rig, run_id, version=0) == "unsafe_resume"
    assert await refusal(rig, run_id, version=0, forget=["charge[0]"]) == "unsafe_resume"
    assert await refusal(rig, run_id, version=0, forget=["chrage"]) == "unknown_step"
    assert (await resume(rig, run_id, version=0, forget=["charge"])).status == "success"


@virtual
async def test_a_charge_cannot_move_into_a_later_try_of_a_scope(rig):
    rig.answers |= {"charge": [gives()], "fetch": [fails()]}
    retried = step("group", scope=[FETCH], retry={"extra_attempts": 1})
    run_id = await failed(rig, flow(CHARGE, retried))
    await rig.publish([flow(step("group", scope=[CHARGE, FETCH]))])
    assert await refusal(rig, run_id, version=0) == "unsafe_resume"


@virtual
async def test_from_fetches_afresh_and_keeps_every_other_success(rig):
    rig.answers |= {"fetch": [gives("old"), gives("new")], "charge": [gives()]}
    fetch = FETCH | {"cache": "1h", "set": {"token": "${{ result }}"}}
    check = step("check", if_={"when": "vars.token == 'old'", "then": [FAIL]})
    group = step("group", scope=[fetch, CHARGE], wait_after="1m")
    run_id = await failed(rig, flow(group, check, reads("vars.token")))
    assert await refusal(rig, run_id, rerun=["group"]) == "unsafe_resume"
    assert (await plan(rig, run_id, rerun=["fetch"]))["will_run"] == ["fetch", "no", "reader"]
    assert (await resume(rig, run_id, rerun=["fetch"])).output == "new"
    assert (rig.calls["charge"], rig.elapsed) == (1, 60)
    assert len({work.assignment.step_key for work in rig.executors.sent["fetch"]}) == 2


@virtual
async def test_from_reaches_into_a_subflow_and_a_loop_that_have_finished(rig):
    rig.answers |= {"fetch": [gives("old"), gives("new")], "charge": [gives()]}
    inner = flow(
        loop(CHARGE, FETCH, items=[1, 2]), name="inner", **{"finally": [step("tell", http=POST)]}
    )
    rig.answers["tell"] = [gives()]
    run_id = await failed(rig, flow(step("call", flow="inner"), FAIL), inner)
    run = await resume(rig, run_id, rerun=["call/fetch[1]"], outputs={"no": "1"})
    assert run.status == "success"
    assert {path: calls for path, calls in rig.calls.items() if calls > 1} == {"call/fetch[1]": 2}


@virtual
async def test_a_given_output_stands_for_a_failure_or_a_wrong_result(rig):
    rig.answers |= {"fetch": [gives("wrong")], "charge": [fails()]}
    fetch = FETCH | {"set": {"got": "${{ result }}"}}
    run_id = await failed(rig, flow(fetch, CHARGE, reads("[vars.got, nodes.charge.output]")))
    assert await refusal(rig, run_id, outputs={"reader": "1"}) == "unknown_step"
    run = await resume(rig, run_id, outputs={"fetch": '"right"', "charge": '{"id": 7}'})
    assert (run.output, dict(rig.calls)) == (["right", {"id": 7}], {"fetch": 1, "charge": 1})


@virtual
async def test_a_loop_goes_on_only_if_its_finished_items_are_the_same(rig):
    rig.answers |= {
        "fetch": [gives([1, 2, 3])],
        "charge": [gives()],
        "charge[1]": [fails(), gives()],
    }
    run_id = await failed(rig, flow(FETCH, loop(CHARGE, items="${{ nodes.fetch.output }}")))
    for items in ("[2, 3]", "[1, 3, 2]"):
        assert (await resume(rig, run_id, outputs={"fetch": items})).error.code == "items_changed"
        assert (await resume(rig, run_id)).error.code == "items_changed"
    assert (await resume(rig, run_id, outputs={"fetch": "[1, 20, 3, 4]"})).status == "success"
    assert [rig.calls[f"charge[{index}]"] for index in range(4)] == [1, 2, 1, 1]


@virtual
async def test_a_step_that_moves_into_a_finished_scope_still_runs(rig):
    rig.answers["charge"] = [gives("R-1")]
    run_id = await failed(rig, flow(step("group", scope=[CHARGE]), TYPO))
    await rig.publish([flow(step("group", scope=[CHARGE, SHIP]))])
    assert (await resume(rig, run_id, version=0)).output == "R-1"
    assert rig.calls["charge"] == 1


@virtual
async def test_a_failed_undo_goes_on_with_mended_steps_or_a_given_output(rig):
    def version(undo, *more):
        return flow(CHARGE | {"undo": [undo]}, *more, FAIL)

    rig.answers |= {"charge": [gives()], "refund": [gives()]}
    broken = version(reads("result.no.such", "refund"))
    first, second = await failed(rig, broken), await failed(rig, broken)
    await rig.publish([version(step("refund", http=POST))])
    await rig.publish([version(step("refund", http=POST), value("added"))])
    assert await refusal(rig, first, version=3) == "not_resumable"
    assert (await resume(rig, first, version=2)).error.code == "failed"
    assert (await resume(rig, second, outputs={"refund": "1"})).error.code == "failed"
    assert [rig.steps(it)["charge"].status for it in (first, second)] == ["undone"] * 2
    assert dict(rig.calls) == {"charge": 2, "refund": 1}


@virtual
async def test_one_step_of_a_draft_sees_what_it_saw_in_an_earlier_run(rig):
    def version(last):
        fetch = FETCH | {"set": {"n": "${{ result.length }}"}}
        return flow(
            fetch, loop(CHARGE, last, items="${{ nodes.fetch.output }}"), step("end", http=POST)
        )

    rig.answers |= {"fetch": [gives(["a", "b"])], "charge": [gives("R-${{ item }}")]}
    rig.answers["end"] = [fails()]
    earlier = await failed(rig, version(value("ship")), inputs={"who": "Ada"})
    draft = version(reads("[inputs.who, vars.n, item, nodes.charge.output, previous]", "ship"))
    await rig.store.catalog.publish(draft, draft=True)
    calls = dict(rig.calls)
    tried = await rig.harness.engine.start(
        RunRequest("f", version=-1, trial=Trial("ship[1]", earlier))
    )
    await rig.rest()
    assert rig.run(tried).output == ["Ada", 2, "b", "R-b", 1]
    assert (list(rig.steps(tried)), rig.calls) == (["ship[1]"], calls)
    with pytest.raises(Refused, match="no step at ship"):
        await rig.harness.engine.start(RunRequest("f", version=-1, trial=Trial("ship", earlier)))


@pytest.mark.parametrize(
    ("expression", "lacking"),
    [
        ("nodes.renamed.output", "renamed"),
        ("vars.n", "renamed"),
        ("nodes.added.output", "added"),
        ("nodes.late.output", "late"),
        ("nodes.untaken?.output", None),
    ],
)
@virtual
async def test_one_step_is_not_tried_without_an_output_that_it_reads(rig, expression, lacking):
    def version(first, branch, last):
        choice = step("choice", **{"if": {"when": "false", "then": [value("untaken"), *branch]}})
        sets = value(first) | {"set": {"n": 1}}
        return flow(sets, choice, step("end", http=POST), value("late"), last)

    rig.answers["end"] = [fails()]
    earlier = await failed(rig, version("first", [], value("ship")))
    draft = version("renamed", [value("added")], reads(expression, "ship"))
    await rig.store.catalog.publish(draft, draft=True)
    tried = await rig.harness.engine.start(
        RunRequest("f", version=-1, trial=Trial("ship", earlier))
    )
    await rig.rest()
    assert list(rig.steps(tried)) == ([] if lacking else ["ship"])
    if lacking:
        assert f"has no step {lacking}" in rig.run(tried).error.message
