"""Steps that wait for an executor. Flows take turns, and so do the runs of each flow."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class FairQueue(Generic[T]):
    def __init__(self) -> None:
        self._by_flow: OrderedDict[str, OrderedDict[str, OrderedDict[T, None]]] = OrderedDict()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def flows(self) -> Iterator[str]:
        """Those that wait, in the order of their turns."""
        return iter(self._by_flow)

    def add(self, flow: str, run: str, item: T) -> None:
        self._by_flow.setdefault(flow, OrderedDict()).setdefault(run, OrderedDict())[item] = None
        self._length += 1

    def remove(self, flow: str, run: str, item: T) -> None:
        runs = self._by_flow[flow]
        del runs[run][item]
        self._length -= 1
        if not runs[run]:
            del runs[run]
        if not runs:
            del self._by_flow[flow]

    def take(self, flow: str) -> T:
        runs = self._by_flow[flow]
        run, items = next(iter(runs.items()))
        item = next(iter(items))
        self._by_flow.move_to_end(flow)
        runs.move_to_end(run)
        self.remove(flow, run, item)
        return item

    def all(self) -> list[T]:
        return [item for runs in self._by_flow.values() for run in runs.values() for item in run]
