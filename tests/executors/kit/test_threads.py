import asyncio
import threading

import pytest

from surefoot_executors.kit.threads import in_thread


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
