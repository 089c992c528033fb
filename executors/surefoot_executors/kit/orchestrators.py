"""The orchestrators that use one executor: their leases, and their shares of its capacity."""

import time
from dataclasses import dataclass, field

# What a heartbeat said stops counting after this long. A busy orchestrator sends one every 2 s.
_WANTED_SECONDS = 5.0
_DEPARTED_SECONDS = 30.0


@dataclass(eq=False, slots=True)
class Orchestrator:
    heard: float = field(default_factory=time.monotonic)
    # From its last heartbeat.
    more_may_come: bool = False
    wanted: int = 0
    # Its attempts. Those that are held are running, or have an outcome that is kept.
    running: int = 0
    held: int = 0

    def count(self, running: int = 0, held: int = 0) -> None:
        self.running += running
        self.held += held


class Orchestrators:
    def __init__(self) -> None:
        self._by_id: dict[str, Orchestrator] = {}

    def __getitem__(self, orchestrator_id: str) -> Orchestrator:
        if orchestrator_id not in self._by_id:
            self._by_id[orchestrator_id] = Orchestrator()
        return self._by_id[orchestrator_id]

    def used_by_others(self, caller: Orchestrator, capacity: int) -> int:
        """Counts what each wants up to an equal share, or one with a backlog would keep all."""
        others = [one for one in self._all() if one is not caller]
        since = time.monotonic() - _WANTED_SECONDS
        wanting = {one for one in others if one.wanted and one.heard > since}
        share = capacity // (len(wanting) + 1)
        return sum(
            max(one.running, min(one.wanted, share) if one in wanting else 0) for one in others
        )

    def need_it(self) -> bool:
        """Whether the executor's exit could leave an outcome unknown."""
        return any(one.held or one.more_may_come for one in self._all())

    def last_heard_from_an_owner(self) -> float:
        return max((one.heard for one in self._all() if one.held), default=0)

    def forget_the_departed(self) -> None:
        since = time.monotonic() - _DEPARTED_SECONDS
        self._by_id = {id: one for id, one in self._by_id.items() if one.held or one.heard > since}

    def _all(self) -> list[Orchestrator]:
        """A copy, since the thread that watches the supervisor asks too."""
        return list(self._by_id.values())
