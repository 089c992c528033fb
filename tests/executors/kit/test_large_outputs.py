import asyncio
import threading
from functools import partial

from surefoot_executors.kit.large_outputs import encode_in_turn
from surefoot_executors.kit.outcome import Encoded


async def test_outputs_are_built_in_turn_beside_the_loop_and_outlast_a_stop():
    began, may_end = [], threading.Event()

    def build(number):
        began.append(number)
        assert may_end.wait(30)
        return Encoded(str(number))

    first, second = (asyncio.create_task(encode_in_turn(partial(build, n))) for n in (1, 2))
    while not began:
        await asyncio.sleep(0.01)
    second.cancel()
    await asyncio.sleep(0)
    assert began == [1]
    may_end.set()
    assert [(await task).json for task in (first, second)] == ["1", "2"]
