"""This orchestrator as a node of a cluster: its lease, and its share of the partitions."""

import asyncio
import logging
import os
import socket
import time
from contextlib import suppress
from importlib.metadata import version

from surefoot_server.engine import Engine
from surefoot_server.engine.ports import StoreUnavailable
from surefoot_server.secrets import Sealer
from surefoot_server.store import SqlStore, leases
from surefoot_server.store.database import Transaction

logger = logging.getLogger(__name__)

_RENEW_EVERY = 1.0
_HAND_OVER_WITHIN = 5.0


class Node:
    """All of it goes through the store's writer, so a lease lasts only while commits do."""

    def __init__(
        self, store: SqlStore, engine: Engine, address: str, sealer: Sealer, token: str
    ) -> None:
        self._sealer = sealer
        # Signed like this, it is of no use as an approval's link.
        self._token_text = f"the token of a node: {token}"
        self._store = store
        self._ownership = store.ownership
        self._engine = engine
        self._identity = f"{socket.gethostname()}:{os.getpid()}", address, version("surefoot")
        # Partitions that it no longer works on, and lets go of once their runs' saves are written.
        self._leaving: set[str] = set()
        self._renewed_at = time.monotonic()
        self._in_touch_since = self._renewed_at - leases.LEASE

    async def keep_lease(self) -> None:
        changed = asyncio.Event()
        with self._store.watch("nodes", changed):
            while True:
                changed.clear()
                with suppress(StoreUnavailable):
                    await self.renew()
                with suppress(TimeoutError):
                    # Python 3.11's `wait_for` loses a cancellation that comes with the event.
                    async with asyncio.timeout(0.05 if self._leaving else _RENEW_EVERY):
                        await changed.wait()

    async def renew(self) -> None:
        ownership = self._ownership
        if ownership.epoch is None:
            self._engine.drop_unowned()
            await self._join()
        epoch, share = ownership.epoch, leases.Share([], 0)
        free = {it for it in self._leaving if not self._store.has_open_runs_in(it)}

        async def operation(transaction: Transaction) -> None:
            nonlocal share
            if epoch is not None and epoch == ownership.epoch:
                if free:
                    leases.release(transaction, epoch, free)
                share = await leases.renew(
                    transaction, epoch, self._engine.walking, self._may_expel()
                )

        await self._store.writer.run(operation)
        if epoch != ownership.epoch:
            return
        self._leaving -= free
        if share.gained:
            ownership.add(share.gained)
            self._engine.take_up_owned()
            self._store.database.topics.publish(["inbox"])
        elif (excess := share.excess - len(self._leaving)) > 0:
            self._stop_working_on(sorted(ownership.partitions or ())[:excess])

    async def hand_over(self) -> None:
        """Gives up every run at once. The next owners collect the attempts in flight."""
        self._stop_working_on(list(self._ownership.partitions or ()))
        await self._engine.close()
        epoch = self._ownership.epoch

        async def operation(transaction: Transaction) -> None:
            if epoch is not None:
                leases.leave(transaction, epoch)

        with suppress(TimeoutError, StoreUnavailable):  # Then its lease runs out instead.
            await asyncio.wait_for(self._store.writer.run(operation), _HAND_OVER_WITHIN)
            self._ownership.epoch = None

    async def _join(self) -> None:
        epoch, signatures = 0, dict[str, str]()
        own_signature = self._sealer.sign(self._token_text)

        async def operation(transaction: Transaction) -> None:
            nonlocal epoch, signatures
            transaction.lock("nodes")
            signatures = await leases.token_signatures(transaction)
            epoch = await leases.join(transaction, *self._identity, own_signature)
            transaction.notify("nodes")

        await self._store.writer.run(operation)
        self._ownership.epoch = epoch
        self._leaving.clear()
        logger.info("this node has joined the cluster", extra={"epoch": epoch})
        # It is no refusal, since the token could then not be changed one node at a time.
        if others := [
            address
            for address, signature in signatures.items()
            if not self._sealer.verify(self._token_text, signature)
        ]:
            logger.warning(
                "SUREFOOT_TOKEN is not that of other nodes, so a client's token works on only some",
                extra={"nodes": ", ".join(others)},
            )

    def _may_expel(self) -> bool:
        """After an outage every lease has run out, so the others get time to renew theirs."""
        now = time.monotonic()
        if now - self._renewed_at > leases.LEASE / 2:
            self._in_touch_since = now
        self._renewed_at = now
        return now - self._in_touch_since >= leases.LEASE / 2

    def _stop_working_on(self, partitions: list[str]) -> None:
        self._ownership.remove(partitions)
        self._leaving.update(partitions)
        self._engine.drop_unowned()
