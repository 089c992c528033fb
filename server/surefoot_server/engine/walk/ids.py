"""New ids. They must be unique, and need not be secret."""

import random

# Seeded by the system once, which spares a system call for each id.
_random = random.Random()
_last = 0


def new_run_id(now: float) -> str:
    """Ids rise with time, even within a millisecond, so runs are listed and indexed by id."""
    global _last
    millisecond = int(now * 1000)
    if _last >> 56 == millisecond:
        _last += 1 + _random.getrandbits(32)
    else:
        _last = millisecond << 56 | _random.getrandbits(55)
    return f"{_last:025x}"


def new_id() -> str:
    return f"{_random.getrandbits(96):024x}"
