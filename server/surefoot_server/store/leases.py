"""A node's lease, and its share of the partitions. Times are by the database's clock."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from surefoot_server.store.database import Reader, Transaction, placeholders
from surefoot_server.store.ownership import PARTITIONS, in_partitions

LEASE = 5.0

_NOW = "extract(epoch FROM clock_timestamp())::double precision"


class NodeInfo(NamedTuple):
    epoch: int
    name: str
    address: str
    version: str
    joined_at: float
    renewed_at: float
    runs: int
    partitions: int


@dataclass(frozen=True, slots=True)
class Share:
    gained: list[str]
    # How many more than its share the node has.
    excess: int


async def join(
    transaction: Transaction, name: str, address: str, version: str, token_signature: str
) -> int:
    """Gives the epoch of a new lease."""
    statement = f"""
        INSERT INTO nodes (name, address, version, token_signature, joined_at, renewed_at, runs)
        SELECT ?, ?, ?, ?, {_NOW}, {_NOW}, 0 RETURNING epoch"""
    return int((await transaction.fetch(statement, name, address, version, token_signature))[0][0])


async def token_signatures(reader: Reader) -> dict[str, str]:
    """Of the nodes whose lease has not run out, by address."""
    query = f"SELECT address, token_signature FROM nodes WHERE renewed_at >= {_NOW} - ?"
    return dict(await reader.fetch(query, LEASE))


async def renew(transaction: Transaction, epoch: int, runs: int, expel: bool) -> Share:
    """Also takes free partitions, up to the node's share, and makes their running runs due.

    With `expel` it first ends the leases that have run out. A node that is committing holds a lock
    on its lease, so either that commit is in, or it fails.
    """
    transaction.execute(
        f"UPDATE nodes SET renewed_at = {_NOW}, runs = ? WHERE epoch = ?", runs, epoch
    )
    if expel:
        expired = f"SELECT epoch FROM nodes WHERE renewed_at < {_NOW} - ? FOR UPDATE SKIP LOCKED"
        transaction.execute(f"DELETE FROM nodes WHERE epoch IN ({expired})", LEASE)
    query = """SELECT
        (SELECT count(*) FROM nodes), (SELECT count(*) FROM nodes WHERE epoch < ?),
        count(*) FILTER (WHERE epoch = ?), count(*) FILTER (WHERE epoch IS NULL) FROM partitions"""
    ((nodes, older, owned, free),) = await transaction.fetch(query, epoch, epoch)
    share = len(PARTITIONS) // nodes + (older < len(PARTITIONS) % nodes)
    if owned >= share or not free:
        return Share([], max(0, owned - share))

    statement = """
        UPDATE partitions SET epoch = ? WHERE name IN (
            SELECT name FROM partitions WHERE epoch IS NULL LIMIT ? FOR UPDATE SKIP LOCKED
        ) RETURNING name"""
    gained = [name for (name,) in await transaction.fetch(statement, epoch, share - owned)]
    for left_behind in ("live = 1", "hold IS NOT NULL AND hold != 'backup'"):
        where = f"{left_behind} AND {in_partitions('id', gained)}"
        transaction.execute(f"UPDATE runs SET wake_at = 0, live = 0 WHERE {where}")
    return Share(gained, 0)


def release(transaction: Transaction, epoch: int, partitions: Collection[str]) -> None:
    chosen = f"name IN ({placeholders(partitions)})"
    statement = f"UPDATE partitions SET epoch = NULL WHERE epoch = ? AND {chosen}"
    transaction.execute(statement, epoch, *partitions)
    transaction.notify("nodes")


def leave(transaction: Transaction, epoch: int) -> None:
    transaction.execute("DELETE FROM nodes WHERE epoch = ?", epoch)
    transaction.notify("nodes")


async def nodes(reader: Reader) -> list[NodeInfo]:
    query = """
        SELECT epoch, name, address, version, joined_at, renewed_at, runs,
            (SELECT count(*) FROM partitions WHERE partitions.epoch = nodes.epoch)
        FROM nodes ORDER BY epoch"""
    return [NodeInfo(*row) for row in await reader.fetch(query)]
