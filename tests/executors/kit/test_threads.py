import asyncio
import decimal
import threading

import pytest

from surefoot_executors.kit import Kind
from surefoot_executors.kit.threads import in_thread
from tests.services.executor import executor_of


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


async def test_what_a_plug_in_leaves_on_its_thread_reaches_no_other_attempt():
    local = threading.local()

    def run(config, attempt):
        found = [getattr(local, "user", None), str(decimal.Decimal("123.45") + 1)]
        local.user, decimal.getcontext().prec = "kim", 2
        return found

    async with executor_of(Kind("plain", run)) as steps:
        assert [await steps.output({}) for _ in range(3)] == [[None, "124.45"]] * 3
