"""Large results, and work that must grow in line with the size of a flow."""

import pytest

from surefoot_server.data import LARGE_BYTES
from surefoot_server.engine.scheduling import scheduler
from tests.engine.rig import Rig, fails, gives, virtual
from tests.flows.building import GET, flow, loop, reads, step, value

ITEM = "x" * (LARGE_BYTES // 4)
LARGE = loop(value(of="${{ inputs.item }}"), id="large", items=[0] * 5)


@virtual
async def test_a_large_output_feeds_a_loop_gives_its_length_and_ends_a_run(rig):
    sizes = loop(reads("item.length", wait_after=9), items="${{ nodes.large.output }}")
    length = reads("nodes.large.output.length", id="length")
    whole = "${{ nodes.length.output === 5 && nodes.each.output[4] > 0 }}"
    run = await rig.start(flow(LARGE, sizes, length, output=whole), inputs={"item": ITEM})
    ending = await rig.start(flow(LARGE, name="ending"), inputs={"item": ITEM})
    await rig.rest(20)
    await rig.restart()
    await rig.rest()
    assert rig.run(run).output is True
    assert (await rig.store.history.run(ending)).large
    assert rig.run(ending).output == [ITEM] * 5


@pytest.mark.parametrize(
    "misuse",
    [
        reads("nodes.large.output", id="b"),
        reads("nodes.large.output[0]", id="b"),
        reads("nodes.large.output.map(item => 1)", id="b"),
        value("b", set={"all": "${{ nodes.large.output }}"}),
        step("b", http=GET, with_={"all": "${{ nodes.large.output }}"}),
        step("b", flow="child", with_={"all": "${{ nodes.large.output }}"}),
    ],
    ids=["transform", "index", "method", "set", "action", "subflow"],
)
@virtual
async def test_any_other_use_of_a_large_output_fails(rig, misuse):
    run = await rig.start(flow(LARGE, misuse), flow(value(), name="child"), inputs={"item": ITEM})
    await rig.rest()
    assert (rig.run(run).error.code, rig.run(run).error.step_id) == ("result_too_large", "b")


def waiting_steps(size):
    return [value(f"a{number}", wait_after=300) for number in range(size)]


def waiting_loop(size):
    return [loop(value(wait_after=30), items=list(range(size)))]


def loop_past_a_failure(size):
    return [loop(step("b", http=GET, on_error="other_branches", wait_after=30), items=[0] * size)]


def staggered_branches(size):
    branches = {f"b{n}": [value(f"a{n}", wait_after=1 + n * 59 / size)] for n in range(size)}
    return [step("wide", parallel=branches)]


@pytest.mark.parametrize(
    "steps", [waiting_steps, waiting_loop, loop_past_a_failure, staggered_branches]
)
def test_a_long_run_does_not_walk_its_past_again_at_every_wait(steps, sandbox, monkeypatch):
    walks = []
    admit = scheduler.admit

    def count(walk):
        walks.append(walk)
        return admit(walk)

    monkeypatch.setattr(scheduler, "admit", count)
    rig = Rig(sandbox, {"b": [gives()], "b[0]": [fails()]})

    async def run_it():
        run = await rig.start(flow(*steps(400)))
        await rig.rest()
        assert rig.run(run).ended_at - rig.run(run).created_at > 59

    rig.play(run_it)
    assert sum(walk.passed for walk in walks) < 2 * 400


@virtual
async def test_steps_nest_to_the_limit_in_each_of_several_subflows(rig):
    inner = step("down", flow="f", skip_if="inputs.n === 0", with_={"n": "${{ inputs.n - 1 }}"})
    for level in range(63):
        inner = (
            step(f"p{level}", scope=[inner], timeout="1h")
            if level % 2
            else step(f"p{level}", parallel={"x": [inner], "y": [value(f"v{level}")]})
        )
    run = await rig.start(flow(inner, value("last")), inputs={"n": 3})
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).error) == ("success", None)


@virtual
async def test_no_record_holds_a_large_value_and_every_reader_gets_it(rig):
    rig.answers.update(
        big=[gives([{"n": n, "pad": "x" * 1000} for n in range(500)])], slow=[gives(takes=60)]
    )
    steps = [
        step("big", http=GET, cache="1h", set={"all": "${{ result }}"}),
        step("both", parallel={"x": [reads("nodes.big.output", id="copy")], "y": [value("y")]}),
        step("call", flow="child", with_={"rows": "${{ vars.all }}"}),
        step("slow", http=GET),
        loop(reads("item.n + (previous ?? 0)", id="sum"), items="${{ nodes.both.output.x }}"),
        reads("[nodes.call.output.length, nodes.each.output.at(-1), inputs.text.length]"),
    ]
    flows = flow(*steps), flow(reads("inputs.rows"), name="child")
    runs = [await rig.start(*flows, inputs={"text": "x" * 10**6}) for _ in range(2)]
    await rig.rest(30)
    await rig.restart()
    await rig.rest()
    assert [rig.run(run).output for run in runs] == [[500, 124750, 10**6]] * 2
    for table, column in [
        ("steps", "output || propagated"),
        ("runs", "output"),
        ("arguments", "inputs"),
    ]:
        assert rig.sql.execute(f"SELECT max(length({column})) FROM {table}").fetchone()[0] < 10_000
