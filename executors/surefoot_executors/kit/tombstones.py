"""Remembers which attempts must not run, in bounded memory."""

import heapq

from surefoot.v1 import executor_pb2 as pb

KEPT = 100_000


class Tombstones:
    """Times are uptimes. A `start_before` of None never passes, so its id is kept for good."""

    def __init__(self, kept: int = KEPT) -> None:
        self._kept = kept
        self._answers: dict[str, pb.Declined.ValueType] = {}
        self._by_start_before: list[tuple[float, str]] = []
        # Ids that were named, but whose requests have not been seen.
        self._blocked: set[str] = set()
        # The latest `start_before` of a dropped id. Anything up to it may have run.
        self._watermark = float("-inf")

    def block(self, attempt_id: str) -> None:
        if attempt_id not in self._answers:
            self._blocked.add(attempt_id)

    def forget(self, attempt_id: str, start_before: float | None, now: float) -> None:
        """Records an attempt that ran, and whose outcome is no longer held."""
        self._add(attempt_id, pb.DECLINED_FORGOTTEN, start_before, now)

    def refuse(self, attempt_id: str, start_before: float | None, now: float) -> None:
        """Records an attempt that was declined, and so must never start."""
        self._add(attempt_id, pb.DECLINED_NOT_STARTED, start_before, now)

    def decline(
        self, attempt_id: str, start_before: float | None, now: float, draining: bool
    ) -> pb.Declined.ValueType | None:
        """Why an attempt that is not held must not start, or None if it may."""
        if attempt_id in self._answers:
            return self._answers[attempt_id]
        blocked = attempt_id in self._blocked
        self._blocked.discard(attempt_id)
        # This comes first: an id can be blocked after it ran and its tombstone was dropped.
        if start_before is not None and start_before <= self._watermark:
            return pb.DECLINED_FORGOTTEN
        if blocked or draining or (start_before is not None and start_before < now):
            self.refuse(attempt_id, start_before, now)
            return pb.DECLINED_NOT_STARTED
        return None

    def _add(
        self, attempt_id: str, answer: pb.Declined.ValueType, start_before: float | None, now: float
    ) -> None:
        self._answers[attempt_id] = answer
        heap = self._by_start_before
        if start_before is not None:
            heapq.heappush(heap, (start_before, attempt_id))
        while len(heap) > self._kept and heap[0][0] < now:
            passed, dropped = heapq.heappop(heap)
            self._watermark = max(self._watermark, passed)
            del self._answers[dropped]
