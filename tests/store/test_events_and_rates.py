"""What `engine.ports.store` promises of events and rate limits, of every store."""

import time

from surefoot_server.engine.state import Claim, Permit, RequestKey, Standing, event_key, rate_key
from surefoot_server.store import retention
from tests.store.conftest import SECRET
from tests.store.test_contract import accepted, release

EVENT, RATE = event_key("e", "k"), Claim(rate_key("k"), 1)


async def await_event(store, root):
    async with store.open(root) as state:
        return await state.await_event(EVENT, "", time.time())


async def acquire_rate(store, root, now):
    async with store.open(root) as state:
        return await state.acquire_rate(RATE, "", now)


async def test_an_event_that_is_not_taken_goes_to_the_next_waiter(open_store):
    store = await open_store()
    first, second = await accepted(store), await accepted(store)
    assert [await await_event(store, root) for root in (first, second)] == [None, None]
    for _ in range(2):
        assert await store.send_event(EVENT, 1, [RequestKey("once")]) == first
    await release(store, first, EVENT)

    store = await open_store()
    assert await await_event(store, second) == "1"
    async with store.open(second) as state:
        state.take_event(EVENT, "")
        await state.commit()
    assert await await_event(store, first) is None


async def test_an_addressed_event_that_is_not_taken_goes_to_nobody_else(store):
    other, meant = await accepted(store), await accepted(store)
    assert [await await_event(store, root) for root in (other, meant)] == [None, None]
    assert await store.send_event(EVENT, 1, [RequestKey("once")], Permit(meant, "")) == meant
    await release(store, meant, EVENT)
    assert await await_event(store, other) is None
    assert await store.database.fetch("SELECT id FROM events") == []


async def test_a_kept_event_is_sealed_and_is_removed_after_a_week(store):
    for number in range(2):
        assert await store.send_event(EVENT, SECRET, [RequestKey(str(number))]) == ""
    assert await store.database.fetch("SELECT DISTINCT data FROM events") == [("null",)]
    await retention.remove_expired(store, time.time() + 6 * 86400)
    taker = await accepted(store)
    assert await await_event(store, taker) == f'"{SECRET}"'
    await retention.remove_expired(store, time.time() + 8 * 86400)
    assert await store.database.fetch("SELECT root FROM events") == [(taker,)]
    assert await store.database.fetch("SELECT id FROM requests") == []


async def test_only_the_first_who_waits_for_a_rate_has_a_time(store):
    first, second, third = [await accepted(store) for _ in range(3)]
    assert await acquire_rate(store, first, 0) == Standing("granted")
    async with store.open(first) as state:
        state.count_start(RATE.key, "", 10)
        await state.commit()
    assert await acquire_rate(store, second, 1) == Standing("waiting", until=10)
    assert await acquire_rate(store, third, 2) == Standing("waiting", Permit(second, ""))
    assert await acquire_rate(store, second, 10) == Standing("granted")
    assert [envelope.root for envelope in await store.inbox(9)] == [third]


async def test_a_rate_that_is_no_longer_used_leaves_no_rows(store):
    root = await accepted(store)
    async with store.open(root) as state:
        for until in (10, 20, time.time() + 60):
            state.count_start(RATE.key, "", until)
        state.pause_rate("rate other", 30)
        await state.commit()
    await retention.remove_expired(store, time.time())
    assert await store.database.fetch("SELECT * FROM rate_counts") == [(RATE.key, 1)]
    await retention.remove_expired(store, time.time() + 10**6)
    for table in ("rate_marks", "rate_counts"):
        assert not await store.database.fetch(f"SELECT 1 FROM {table}")
