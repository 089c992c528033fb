import asyncio
from contextlib import suppress

from surefoot_server import tasks


async def test_a_task_that_swallows_its_cancellation_still_ends_with_its_owner(monkeypatch):
    async def swallow_once():
        began.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    monkeypatch.setattr(tasks, "_CANCEL_AGAIN_AFTER", 0.01)
    owner, began = tasks.Tasks(), asyncio.Event()
    task = owner.spawn(swallow_once())
    await began.wait()
    await owner.close()
    assert task.cancelled()
