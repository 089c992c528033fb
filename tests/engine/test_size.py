"""Large results, and work that must grow in line with the size of a flow."""

import pytest

from surefoot_server.data import LARGE_BYTES, LargeList
from surefoot_server.engine.scheduler import Scheduler
from tests.engine.rig import Rig, fails, gives, virtual
from tests.flows.building import GET, flow, loop, reads, step, value

ITEM = "x" * (LARGE_BYTES // 4)
LARGE = loop(value(of="${{ inputs.item }}"), id="large", items=[0] * 5)


@virtual
async def test_a_large_output_feeds_a_loop_gives_its_length_and_ends_a_run(rig):
    sizes = loop(reads("item.length", wait_after=9), items="${{ nodes.large.output }}")
    length = reads("nodes.large.output.length", id="length")
    whole = "${{ nodes.length.output === 5 && nodes.each.output[4] > 0 }}"
    run = rig.start(flow(LARGE, sizes, length, output=whole), inputs={"item": ITEM})
    ending = rig.start(flow(LARGE, name="ending"), inputs={"item": ITEM})
    await rig.rest(20)
    await rig.restart()
    await rig.rest()
    assert rig.run(run).output is True
    output = rig.run(ending).output
    assert isinstance(output, LargeList)
    assert (output.length, rig.stage.store.items(output, 4)) == (5, [ITEM])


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
    run = rig.start(flow(LARGE, misuse), flow(value(), name="child"), inputs={"item": ITEM})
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
    passed = []
    forget = Scheduler._forget

    def count(scheduler, run):
        passed.append(scheduler._walks[run.id][0].passed)
        forget(scheduler, run)

    monkeypatch.setattr(Scheduler, "_forget", count)
    rig = Rig(sandbox, {"b": [gives()], "b[0]": [fails()]})

    async def run_it():
        run = rig.start(flow(*steps(400)))
        await rig.rest()
        assert rig.run(run).ended_at - rig.run(run).created_at > 59

    rig.play(run_it)
    assert sum(passed) < 2 * 400


@virtual
async def test_steps_nest_to_the_limit_in_each_of_several_subflows(rig):
    inner = step("down", flow="f", skip_if="inputs.n === 0", with_={"n": "${{ inputs.n - 1 }}"})
    for level in range(63):
        inner = (
            step(f"p{level}", scope=[inner], timeout="1h")
            if level % 2
            else step(f"p{level}", parallel={"x": [inner], "y": [value(f"v{level}")]})
        )
    run = rig.start(flow(inner, value("last")), inputs={"n": 3})
    await rig.rest()
    assert (rig.run(run).status, rig.run(run).error) == ("success", None)
