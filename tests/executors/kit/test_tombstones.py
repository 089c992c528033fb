import random

import pytest

from surefoot.v1.executor_pb2 import DECLINED_FORGOTTEN, DECLINED_NOT_STARTED
from surefoot_executors.kit.tombstones import Tombstones


def test_a_dropped_id_is_covered_by_the_watermark():
    tombstones = Tombstones(kept=1)
    tombstones.forget("a", 10, now=20)
    tombstones.forget("b", 30, now=20)
    assert tombstones.decline("unseen", 10, now=20, draining=False) == DECLINED_FORGOTTEN
    assert tombstones.decline("late", 11, now=20, draining=False) == DECLINED_NOT_STARTED
    assert tombstones.decline("new", 21, now=20, draining=False) is None


@pytest.mark.parametrize("seed", range(20))
def test_no_id_runs_twice_and_no_answer_is_false(seed):
    rng = random.Random(seed)
    tombstones = Tombstones(kept=3)
    start_before, ran, refused = {}, set(), set()
    for now in range(500):
        name = str(rng.randint(0, now // 3))
        if rng.random() < 0.2:
            tombstones.block(name)
            refused.add(name)
            continue
        limit = start_before.setdefault(name, rng.choice([None, now - 5, now + 5, now + 50]))
        answer = tombstones.decline(name, limit, now, draining=False)
        if answer is None:
            assert name not in ran and name not in refused
            ran.add(name)
            tombstones.forget(name, limit, now)
        else:
            assert answer == DECLINED_FORGOTTEN or name not in ran
            refused.add(name)
    assert ran
