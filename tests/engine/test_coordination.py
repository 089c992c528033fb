"""Events, limits and the last success, between several runs and across crashes."""

import itertools
import random

import pytest

from surefoot_server.engine.ports import Outcome
from surefoot_server.problems import Refused
from surefoot_server.store import retention
from surefoot_server.store.schema import COLUMNS
from surefoot_server.testing.mocks import Answer
from surefoot_server.testing.virtual_time import START
from tests.engine.rig import Rig, fails, gives, virtual
from tests.flows.building import POST, flow, reads, step, value

WAITS = flow(step("w", wait_for={"event": "e", "key": "k"}))
BY_CUSTOMER = {"key": "${{ inputs.customer }}"}


def send(rig, data):
    return rig.request(lambda key: rig.harness.engine.send_event("e", "k", data, [key]))


def rows(rig, table):
    return rig.sql.execute(f"SELECT * FROM {table}").fetchall()


def with_a_crash_at_each_commit(sandbox, answers, story):
    """The story asserts what must hold."""
    calm = Rig(sandbox, answers)
    calm.play(lambda: story(calm))
    for commit, side in itertools.product(range(2, calm.commits + 1), ["before", "after"]):
        rig = Rig(sandbox, answers)
        rig.crashes = {commit: side}
        rig.play(lambda rig=rig: story(rig))


def test_each_event_is_taken_once_by_the_longest_waiter(sandbox):
    async def story(rig):
        await rig.publish([WAITS])
        await send(rig, 0)
        runs = []
        for _ in range(4):
            runs.append(await rig.start(WAITS))
            await rig.rest(1)
        assert rig.harness.engine.walking == 0
        await rig.commands.cancel(runs.pop(1))
        await rig.rest(1)
        assert [await send(rig, n) for n in (1, 2, 3)] == [*runs[1:], ""]
        await rig.rest(1)
        assert [rig.run(run).output for run in runs] == [0, 1, 2]
        assert (len(rows(rig, "events")), rows(rig, "permits")) == (1, [])

    with_a_crash_at_each_commit(sandbox, {}, story)


def test_no_limit_is_passed_across_a_crash(sandbox):
    limits = {"concurrency": {"key": "k", "limit": 2}, "rate_limit": {"key": 1, "max": 3, "per": 9}}
    limited = flow(step(http=POST, **limits))

    async def story(rig):
        await rig.publish([limited])
        runs = [await rig.start(limited) for _ in range(5)]
        await rig.rest()
        starts = sorted(rig.steps(run)["a"].attempts[0].started_at - START for run in runs)
        assert (starts, rig.calls.total(), rows(rig, "permits")) == ([0, 0, 2, 9, 9], 5, [])

    with_a_crash_at_each_commit(sandbox, {"a": [gives(takes=2)]}, story)


@pytest.mark.parametrize("seed", range(10))
def test_a_rate_limit_is_used_in_full_whoever_leaves_its_queue(seed, sandbox):
    chance, rig = random.Random(seed), Rig(sandbox, {"a": [gives()]})
    limited = flow(step(http=POST, rate_limit={"key": "k", "max": 2, "per": 10}))
    rig.crashes = {n: chance.choice(["before", "after", *[None] * 8]) for n in range(3, 999)}

    async def story():
        await rig.publish([limited])
        runs = []
        for _ in range(20):
            runs.append(await rig.start(limited))
            await rig.rest(chance.choice([0, 0, 1, 7]))
            if chance.random() < 0.3 and rig.run(some := chance.choice(runs)).ended_at is None:
                await rig.commands.cancel(some)
        await rig.rest()
        starts = []
        for run in map(rig.run, runs):
            if run.status != "cancelled":
                starts.append(run.ended_at)
                assert run.ended_at == max(run.created_at, starts[-3] + 10 if starts[2:] else 0)

    rig.play(story)


@virtual
async def test_an_attempt_that_may_still_run_keeps_its_place(rig):
    limited = flow(step(http=POST, concurrency={"key": "erp"}))
    rig.answers["a"] = [Answer(Outcome("abandoned", code="timeout", may_report=True)), gives()]
    first, second = await rig.start(limited), await rig.start(limited)
    await rig.rest(3600)
    [wait] = rig.run(second).waits
    assert wait.message == f"the key 'erp' is taken by run {first}"
    rig.executors.late["a"].put_nowait(Outcome("success", 1))
    await rig.rest(1)
    assert rig.run(second).status == "success"


@pytest.mark.parametrize(
    ("overflow", "ends"),
    [("queue", [10, 20, 30]), ("skip", [10, None, None]), ("latest", [10, None, 20])],
)
def test_runs_with_one_key_take_turns(overflow, ends, sandbox):
    slow = flow(value(wait_after=10), concurrency=BY_CUSTOMER | {"overflow": overflow})

    async def story(rig):
        await rig.publish([slow])
        runs = [await rig.start(slow, inputs={"customer": key}) for key in (7, "7", 7, 8)]
        await rig.rest()
        found = [
            it.ended_at - START if it.status == "success" else None for it in map(rig.run, runs)
        ]
        assert found == [*ends, 10]

    with_a_crash_at_each_commit(sandbox, {}, story)


@virtual
async def test_a_resumed_run_queues_again_and_is_never_replaced(rig):
    rig.answers["a"] = [fails(), gives(takes=10)]
    limited = flow(step(http=POST), concurrency={"overflow": "latest"})
    resumed = await rig.start(limited)
    await rig.rest()
    ahead = await rig.start(limited)
    await rig.commands.resume(resumed)
    await rig.rest(1)
    assert rig.run(resumed).status == "queued"
    behind = await rig.start(limited)
    await rig.rest()
    assert [rig.run(run).ended_at - START for run in (ahead, resumed, behind)] == [10, 20, 30]


@virtual
async def test_the_last_success_is_that_of_the_key_when_the_run_begins(rig):
    count = reads("(run.last_success?.output ?? 0) + 1", wait_after=10)
    refuse = step("no", if_={"when": "!!inputs.fail", "then": [step("f", fail={"code": "x"})]})
    counting = flow(refuse, count, concurrency=BY_CUSTOMER)
    runs = [
        await rig.start(counting, inputs={"customer": customer, "fail": fail}, backfill=backfill)
        for customer, fail, backfill in [(1, 0, False), (1, 1, False), (1, 0, True), (2, 0, False)]
    ]
    runs.append(await rig.start(counting, inputs={"customer": 1}))
    await rig.rest()
    assert [rig.run(run).output for run in runs] == [1, None, 2, 1, 2]
    assert rig.run(runs[-1]).started_at == START + 20

    await retention.remove_runs(rig.store, START + 999)
    assert {row[0] for row in rows(rig, "runs")} == set(runs[3:])
    last = await rig.start(counting, inputs={"customer": 1})
    await rig.rest()
    assert rig.run(last).output == 3


@virtual
async def test_a_version_that_begins_to_read_the_last_success_finds_an_earlier_one(rig):
    first = await rig.start(flow(value(of="old")), scheduled_for=START - 60)
    await rig.rest(5)
    second = await rig.start(flow(reads("run.last_success")))
    await rig.rest()
    times = {"started_at": "2030-01-01T00:00:00.000Z", "scheduled_for": "2029-12-31T23:59:00.000Z"}
    assert rig.run(second).output == {"id": first, **times, "output": "old"}


@virtual
async def test_labels_are_text_without_secrets_and_go_with_their_run(rig):
    rig.secrets["KEY"] = "hunter2-hunter2"
    await rig.restart()
    labels = {name: f"${{{{ inputs.{name} }}}}" for name in ("order", "absent", "key")}
    inputs = {"order": 7, "key": "is hunter2-hunter2"}
    run = await rig.start(flow(value(), labels=labels), inputs=inputs, labels={"by": "me"})
    await rig.rest()
    assert rig.run(run).labels == {"order": "7", "key": "is ***", "by": "me"}
    assert ("order", "7", run) in rows(rig, "labels")
    assert rig.run(await rig.commands.replay(run)).labels == rig.run(run).labels
    await rig.rest()
    await retention.remove_runs(rig.store, START + 1)
    assert rows(rig, "labels") == []


@virtual
async def test_a_start_without_its_key_is_refused(rig):
    with pytest.raises(Refused, match="`concurrency`: the key must be text or a number, not und"):
        await rig.start(flow(value(), concurrency=BY_CUSTOMER))


@pytest.mark.parametrize("top", [{}, {"concurrency": {}}])
def test_waking_a_run_costs_the_same_however_many_wait(top, sandbox):
    waits = flow(step("w", wait_for={"event": "e", "key": "k"}), **top)

    def instructions(others):
        """Those that SQLite carries out, which no other load on the machine changes."""
        rig, counted = Rig(sandbox), itertools.count()

        async def story():
            first, second = await rig.start(waits), await rig.start(waits)
            await rig.rest()
            statement = """
                WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
                INSERT INTO permits SELECT i, '', key, 'waiting', 9 + i, 1, 0
                FROM n, (SELECT DISTINCT key FROM permits)"""
            rig.sql.execute(statement, [others])
            rest = ", ".join(name for name in COLUMNS["runs"] if name != "id")
            statement = f"""
                INSERT INTO runs (id, {rest}) SELECT copy, {rest} FROM runs,
                (SELECT DISTINCT root AS copy FROM permits WHERE turn > 9) WHERE id = ?"""
            rig.sql.execute(statement, [second])
            rig.sql.set_progress_handler(lambda: next(counted) < 0, 1)
            await send(rig, 1)
            await rig.rest()
            assert (rig.run(first).status, rig.harness.engine.walking) == ("success", 0)

        rig.play(story)
        return next(counted)

    assert instructions(100_000) < 1.1 * instructions(100)
