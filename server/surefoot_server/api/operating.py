"""The calls for whoever looks after the orchestrator."""

import asyncio
import sqlite3
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api import fields
from surefoot_server.api.views import timestamp
from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.pool import Pool
from surefoot_server.engine.ports import StoreUnavailable
from surefoot_server.problems import refusal
from surefoot_server.store import SqlStore, leases
from surefoot_server.store.backup import write_backup

BACKUP_PREFIX = "backup-in-progress-"
_CHUNK_BYTES = 2**20


class Operating:
    def __init__(self, pool: Pool, store: SqlStore, folder: Path | None) -> None:
        self._pool = pool
        self._store = store
        self._folder = folder

    async def ListExecutors(self, request: pb.ListExecutorsRequest) -> pb.ListExecutorsResponse:
        async def found() -> AsyncIterator[Peer]:
            for address, peer in sorted(self._pool.peers.items()):
                if address > request.page_token:
                    yield peer

        executors, token = await fields.page(
            request.page_size, found(), _show, lambda it: it.address
        )
        queued = await self._pool.queued(self._store)
        return pb.ListExecutorsResponse(executors=executors, next_page_token=token, queued=queued)

    async def ListNodes(self, request: pb.ListNodesRequest) -> pb.ListNodesResponse:
        response, database = pb.ListNodesResponse(), self._store.database
        for node in await leases.nodes(database) if database.is_shared else ():
            response.nodes.add(
                name=node.name,
                address=node.address,
                version=node.version,
                epoch=node.epoch,
                partitions=node.partitions,
                runs=node.runs,
                joined_at=timestamp(node.joined_at),
                last_heard=timestamp(node.renewed_at),
            )
        return response

    async def Backup(self, request: pb.BackupRequest) -> AsyncIterator[pb.BackupResponse]:
        try:
            # Beside the database, since the system's temporary folder is often in memory.
            with tempfile.NamedTemporaryFile(dir=self._folder, prefix=BACKUP_PREFIX) as copy:
                await write_backup(self._store.database, Path(copy.name))
                while chunk := await asyncio.to_thread(copy.read, _CHUNK_BYTES):
                    yield pb.BackupResponse(chunk=chunk)
        except StoreUnavailable:
            raise
        except (OSError, sqlite3.OperationalError) as error:
            hint = "A backup needs room for a second copy in the server's data folder."
            raise refusal("disk_full", f"the copy cannot be written: {error}", hint) from None


def _show(peer: Peer) -> pb.ExecutorInfo:
    return pb.ExecutorInfo(
        address=peer.address,
        instance_id=peer.instance,
        status="draining" if peer.retired and peer.status == "up" else peer.status,
        kinds=sorted(peer.kinds),
        tags=sorted(peer.tags),
        capacity=peer.capacity,
        running=peer.running,
        last_heard=timestamp(peer.last_heard),
        problem=peer.problem,
    )
