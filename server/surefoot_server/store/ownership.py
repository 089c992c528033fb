"""Which runs this orchestrator owns. Runs fall into partitions by their top-level id."""

from collections.abc import Collection

PARTITIONS = tuple(f"{number:02x}" for number in range(256))


def partition_of(root: str) -> str:
    return root[23:]


def in_partitions(column: str, partitions: Collection[str]) -> str:
    """The SQL condition that a column with a top-level run's id is in one of these."""
    listed = ", ".join(f"'{partition}'" for partition in sorted(partitions))
    return f"substr({column}, 24) IN ({listed or 'NULL'})"


class Ownership:
    """An orchestrator on its own owns every run. A node of a cluster begins with none."""

    def __init__(self, is_shared: bool) -> None:
        self.partitions: frozenset[str] | None = frozenset() if is_shared else None
        # That of the node's lease, which every commit checks. None while it has no lease.
        self.epoch: int | None = None
        # Rises whenever partitions are given up, which makes what was read before it stale.
        self.losses = 0

    def owns(self, root: str) -> bool:
        return self.partitions is None or partition_of(root) in self.partitions

    def condition(self, column: str) -> str:
        """To follow a WHERE clause."""
        if self.partitions is None or len(self.partitions) == len(PARTITIONS):
            return ""
        return f"AND {in_partitions(column, self.partitions)}"

    def add(self, partitions: Collection[str]) -> None:
        assert self.partitions is not None
        self.partitions = self.partitions.union(partitions)

    def remove(self, partitions: Collection[str]) -> None:
        assert self.partitions is not None
        self.partitions = self.partitions.difference(partitions)
        self.losses += 1
