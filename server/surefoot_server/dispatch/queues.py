"""Steps that wait for an executor. Runs take turns, so a large one does not starve the others."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class FairQueue(Generic[T]):
    def __init__(self) -> None:
        self._by_run: OrderedDict[str, dict[T, None]] = OrderedDict()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, run: str, item: T) -> None:
        self._by_run.setdefault(run, {})[item] = None
        self._length += 1

    def remove(self, run: str, item: T) -> None:
        del self._by_run[run][item]
        self._length -= 1
        if not self._by_run[run]:
            del self._by_run[run]

    def take(self) -> T:
        run, items = next(iter(self._by_run.items()))
        item = next(iter(items))
        self._by_run.move_to_end(run)
        self.remove(run, item)
        return item

    def all(self) -> list[T]:
        return [item for items in self._by_run.values() for item in items]
