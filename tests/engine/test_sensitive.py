"""`sensitive`: no row holds the value in clear, and later steps get the true one."""

import pytest

from surefoot_server.engine.state import Reconcile
from tests.engine.rig import LOST, gives, virtual
from tests.flows.building import POST, flow, problems, step, value, words

TOKEN = "tok-5f1c9d2e7b"
OUTPUT = {"status": "all is fine", "body": [{"token": TOKEN}]}


def uses_token(sensitive):
    return flow(
        step("login", http=POST, sensitive=sensitive, undo=[value("out", "${{ result }}")]),
        value("pause", wait_after=3600),
        step("use", http=POST, with_={"token": "${{ nodes.login.output.body[0].token }}"}),
    )


def check(rig, run):
    assert rig.run(run).status == "success"
    assert TOKEN in rig.executors.sent["use"][0].assignment.inputs_json
    assert TOKEN not in "".join(rig.sql.iterdump())


@pytest.mark.parametrize("sensitive", [True, ["body.token"]])
@pytest.mark.parametrize("padding", [0, 300_000])
@virtual
async def test_it_stays_masked_across_a_restart(rig, sensitive, padding):
    rig.answers |= {"login": [gives(OUTPUT | {"pad": [0] * padding})], "use": [gives(TOKEN)]}
    run = await rig.start(uses_token(sensitive))
    await rig.rest(10)
    await rig.restart()
    await rig.rest()
    check(rig, run)
    assert ("all is fine" in "".join(rig.sql.iterdump())) == (sensitive is not True)


@virtual
async def test_an_output_from_a_person_is_masked_too(rig):
    rig.answers |= {"login": [LOST], "use": [gives()]}
    run = await rig.start(uses_token(True))
    await rig.rest()
    await rig.commands.reconcile(run, "login", 1, "succeeded", OUTPUT)
    await rig.rest()
    check(rig, run)


@virtual
async def test_an_output_with_too_many_secrets_is_not_stored(rig):
    rig.answers |= {"login": [gives([f"{TOKEN}{n}" for n in range(1001)])]}
    run = await rig.start(uses_token(True))
    await rig.rest()
    assert rig.run(run).error.code == "result_too_large"
    assert TOKEN not in "".join(rig.sql.iterdump())


@virtual
async def test_what_is_on_its_way_to_a_step_is_not_in_clear(rig):
    await rig.request(lambda key: rig.harness.engine.send_event("signed-in", "", OUTPUT, [key]))
    assert TOKEN not in "".join(rig.sql.iterdump())
    assert TOKEN not in rig.store._inbox.encode(Reconcile("r", "a", 1, "succeeded", f'"{TOKEN}"'))

    waits = step("login", wait_for={"event": "signed-in"}, sensitive=True)
    rig.answers |= {"use": [gives()]}
    use = step("use", http=POST, with_={"token": "${{ nodes.login.output.body[0].token }}"})
    run = await rig.start(flow(waits, use))
    await rig.rest()
    check(rig, run)


@pytest.mark.parametrize("path", ["token", "result.body.token"])
def test_a_path_that_no_output_can_have_is_refused(path):
    [problem] = problems(flow, step(http=POST, sensitive=[path]))
    assert "Begin the path with `body`" in words(problem)


@virtual
async def test_a_path_that_matches_nothing_conceals_everything(rig):
    rig.answers |= {"login": [gives(OUTPUT)], "use": [gives()]}
    run = await rig.start(uses_token(["body.tokn"]))
    await rig.rest()
    check(rig, run)
    assert "The output has no body.tokn" in "".join(rig.sql.iterdump())


@virtual
async def test_a_long_number_is_masked_and_a_status_is_not(rig):
    rig.answers |= {"login": [gives({"status": 200, "body": {"pin": 73914628}})]}
    told = value("tell", "status ${{ nodes.login.output.status }}")
    await rig.start(flow(step("login", http=POST, sensitive=True), told))
    await rig.rest()
    stored = "".join(rig.sql.iterdump())
    assert "73914628" not in stored
    assert "status 200" in stored
