import asyncio
import decimal
import threading

import pytest

from surefoot_executors.kit import threads
from surefoot_executors.kit.threads import in_thread
from tests.services.polling import eventually


async def test_work_never_waits_for_a_thread_and_threads_are_used_again():
    async def threads_of(count):
        all_began = threading.Barrier(count, timeout=30)

        def work():
            all_began.wait()
            return threading.current_thread()

        return set(await asyncio.gather(*(in_thread(work) for _ in range(count))))

    first = await threads_of(200)
    assert len(first) == 200
    assert all(thread.daemon for thread in first)
    assert await threads_of(10) & first


async def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        await in_thread(lambda: 1 / 0)


async def test_what_work_sets_in_its_context_does_not_reach_the_next(monkeypatch):
    monkeypatch.setattr(threads, "_idle", [])

    def round_to_two_digits():
        decimal.getcontext().prec = 2

    await in_thread(round_to_two_digits)
    await eventually(lambda: threads._idle)
    assert await in_thread(lambda: str(decimal.Decimal("123.45") + 1)) == "124.45"
