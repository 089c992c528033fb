"""What `engine.ports.store` promises, of every store."""

import asyncio
import gc

import pytest

from surefoot.exact_json import loads
from surefoot_server import data
from surefoot_server.engine.ports import Unwritable
from surefoot_server.engine.state import (
    Arguments,
    BreakerPolicy,
    Cancel,
    Claim,
    Iteration,
    LogEntry,
    LoopState,
    NewRun,
    Permit,
    PermitChanged,
    RequestKey,
    RunRecord,
    StepRecord,
    breaker_key,
    loop_output,
)
from surefoot_server.engine.walk import new_run_id
from surefoot_server.problems import Refused, refusal
from tests.flows.building import flow, value
from tests.store.conftest import SECRET

ODD = loads('{"b": "\\u0000é\\ud800", "a": [10.50, 123456789012345678901234567890], "$large": "x"}')


def new_run(inputs=None, **fields):
    run_id = new_run_id(1)
    return NewRun(RunRecord(run_id, run_id, "f", 1, 1.0, **fields), Arguments(inputs or {}))


async def accepted(store, **fields):
    return await store.accept(new_run(**fields), [])


async def posted(store):
    """The inbox, once it has something. A watch may also wake for nothing."""
    with store.watch("inbox", changed := asyncio.Event()):
        while not (envelopes := await store.inbox(10)):
            await changed.wait()
            changed.clear()
    return envelopes


def new_step(root, path="a", **fields):
    return StepRecord(root, path, "", root, path, path, "transform", 1.0, **fields)


async def acquire(store, root, claim):
    async with store.open(root) as state:
        return await state.acquire(claim, "")


async def release(store, root, key):
    async with store.open(root) as state:
        state.release(key, "")
        await state.commit()


async def told(store):
    """The runs that have heard of a change to their permits, each taking its message."""
    envelopes = await store.inbox(100)
    for envelope in envelopes:
        assert envelope.message == PermitChanged("")
        async with store.open(envelope.root) as state:
            state.take(envelope)
            await state.commit()
    return [envelope.root for envelope in envelopes]


async def test_what_was_committed_comes_back_exactly(open_store):
    store = await open_store()
    root = await accepted(store, inputs=ODD)
    async with store.open(root) as state:
        large = state.store_value([ODD] * 9)
        state.save_step(new_step(root, output=ODD))
        state.save_step(new_step(root, "b", output=large))
        state.save_iteration(LoopState("x"), Iteration(0, "", 1.0, output=ODD))
        state.save_log(LogEntry("a", 1.0, "info", "a\0b \ud800"))
        await state.commit()
    store = await open_store()
    async with store.open(root) as state:
        found = [
            (await state.arguments(state.root)).inputs,
            (await state.step("a", "")).output,
            (await state.load((await state.step("b", "")).output))[8],
            *await state.items(loop_output("x", 1), 0),
        ]
        assert list(map(data.dump, found)) == [data.dump(ODD)] * 4
        assert [entry.text[0] async for _, entry in store.history.logs(state.root)] == ["a"]


async def test_a_save_is_seen_by_its_owner_at_once_and_by_others_once_committed(store):
    root = await accepted(store)
    async with store.open(root) as state, store.open(root) as same:
        state.save_step(new_step(root, output=1))
        gc.collect()
        assert (await same.step("a", "")).output == 1
        assert await same.step("a", "") is await state.step("a", "")
        await state.commit()
        (await state.step("a", "")).output = 2  # Not saved.
        assert [it.output_json async for it in store.history.steps(state.root)] == ["1"]


async def test_changes_are_numbered_upward_across_a_restart(open_store):
    root = await accepted(await open_store())
    changes = []
    for path in "abc":
        store = await open_store()
        async with store.open(root) as state:
            state.save_step(new_step(root, path))
            await state.commit()
        changes.append(await store.history.last_change(root))
    assert changes == sorted(set(changes))


async def test_a_key_accepts_one_run_however_the_requests_overlap(store):
    key = RequestKey("k", "digest")
    answers = await asyncio.gather(*(store.accept(new_run(), [key]) for _ in range(5)))
    assert {*answers, await store.accept(new_run(), [key])} == {await store.earlier_answer([key])}
    assert await store.history.count_runs("queued") == 1
    with pytest.raises(Refused, match="a different request"):
        await store.accept(new_run(), [RequestKey("k", "other")])


async def test_a_command_outlasts_a_crash_and_is_answered_in_the_commit_that_takes_it(open_store):
    store = await open_store()
    root, key = await accepted(store), RequestKey("k")
    sending = asyncio.create_task(store.send(Cancel(root), key))
    await posted(store)
    sending.cancel()

    store = await open_store()
    sending = asyncio.create_task(store.send(Cancel(root), key))
    (envelope,) = await store.inbox(10)
    async with store.open(root) as state:
        state.take(envelope, "done")
    assert (await sending, await store.send(Cancel(root), key)) == ("done", "done")
    assert await store.inbox(10) == []


async def test_a_command_that_was_refused_is_judged_again(store):
    root = await accepted(store)
    for reason in ("first", "second"):
        sending = asyncio.create_task(store.send(Cancel(root), RequestKey("k")))
        await store.refuse(*await posted(store), refusal("run_ended", reason))
        with pytest.raises(Refused, match=reason):
            await sending


async def test_permits_go_in_order_and_only_the_next_is_told(store):
    claim, runs = Claim("key", limit=2), [await accepted(store) for _ in range(5)]
    standings = [await acquire(store, root, claim) for root in runs]
    assert [it.status for it in standings] == ["granted"] * 2 + ["waiting"] * 3
    assert standings[4].blocker == Permit(runs[0], "")
    await release(store, runs[2], "key")
    assert await told(store) == []
    await release(store, runs[1], "key")
    assert await told(store) == [runs[3]]
    assert [(await acquire(store, it, claim)).status for it in runs[3:]] == ["granted", "waiting"]
    assert await store.count_waiting("k") == {"key": 1}


@pytest.mark.parametrize(
    ("overflow", "statuses"),
    [
        ("skip", ["superseded"] * 2),
        ("latest", ["superseded", "waiting"]),
        ("queue", ["waiting"] * 2),
    ],
)
async def test_a_run_joins_its_queues_when_it_is_accepted(store, overflow, statuses):
    claim = Claim("key", 1, overflow)
    runs = [await accepted(store, claims=[claim]) for _ in range(3)]
    found = [(await acquire(store, root, claim)).status for root in reversed(runs)]
    assert found[::-1] == ["granted", *statuses]


async def test_a_breaker_opens_and_its_closing_dismisses_the_queue(store):
    root, waiter = await accepted(store), await accepted(store)
    await acquire(store, waiter, Claim(breaker_key("f"), limit=0))
    seen = []
    async with store.open(root) as state:
        for state.root.status in ("failed", "failed", "success"):
            state.root.ended_at = 100
            state.count_outcome(state.root, BreakerPolicy(2, 60))
            await state.commit()
            seen.append((await store.breaker("f")).open_until)
    assert seen == [None, 160, None]
    assert (await told(store), await store.count_waiting("")) == ([waiter], {})


async def test_runs_fall_due_in_order_and_after_their_owner_has_gone(open_store):
    store = await open_store()
    late, early = await accepted(store, wake_at=20), await accepted(store, wake_at=10)
    live = await accepted(store, live=True)
    assert (await store.due(15, 9), await store.next_due()) == ([early], 10)
    store = await open_store()
    await store.recover()
    assert await store.due(20, 9) == [live, early, late]
    assert await store.due(20, 9, among={late}) == [late]
    assert (await store.due(20, 9, flow="other"), await store.flows_with_timers()) == ([], ["f"])


async def test_a_save_that_is_rejected_is_lost_to_its_run_alone(store):
    bad, good = await accepted(store), await accepted(store)
    async with store.open(bad) as broken, store.open(good) as whole:
        broken.save_step(new_step(bad))
        broken.save_log(LogEntry("a", None, "info", "The time may not be null."))
        whole.save_step(new_step(good))
        await whole.commit()
        with pytest.raises(Unwritable):
            await broken.commit()
    assert (await store.next_unwritable())[0] == bad
    async with store.open(bad) as broken, store.open(good) as whole:
        assert (await broken.step("a", ""), (await whole.step("a", "")).path) == (None, "a")


async def test_people_get_a_secret_masked_and_the_owner_gets_it_whole(open_store):
    root = await accepted(await open_store(), inputs={"key": SECRET}, secret_names=["KEY"])
    store = await open_store()
    assert (await store.history.run(root)).inputs_json == '{"key":"***"}'
    async with store.open(root) as state:
        assert (await state.arguments(state.root)).inputs == {"key": SECRET}


async def test_a_draft_is_no_version(store):
    first, second = flow(value(of=1)), flow(value(of=2))
    published = [(first, False), (second, True), (second, True), (first, False), (second, False)]
    answers = [(await store.catalog.publish(each, draft=draft))[:2] for each, draft in published]
    assert answers == [(1, True), (-1, True), (-1, False), (1, False), (2, True)]
    assert (await store.flow("f", -1)).document == second.document
