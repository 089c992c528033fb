"""New ids. They must be unique, and need not be secret."""

import random

# Seeded by the system once, which spares a system call for each id.
_random = random.Random()


def new_run_id(now: float) -> str:
    """Ids that rise with time keep a run's rows together in every index."""
    return f"{int(now * 1000):011x}{_random.getrandbits(56):014x}"


def new_attempt_id() -> str:
    return f"{_random.getrandbits(96):024x}"
