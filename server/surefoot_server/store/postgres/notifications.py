"""Passing topics between nodes with NOTIFY. It is only a hint, so watchers also poll."""

import asyncio
import json
from contextlib import suppress
from typing import Any

import psycopg

from surefoot_server.store.database import Topics
from surefoot_server.store.postgres import connecting
from surefoot_server.store.postgres.statements import PostgresTransaction

_CHANNEL = "surefoot"
# A payload may have 8,000 bytes, and the longest topic, as JSON, has about 3,100.
_PAYLOAD_BYTES = 4000
_LOOK_EVERY = 1.0
# There is one of these for each node, and of the others one for each caller that waits.
_FEW = ("inbox", "due", "schedules", "batches")
_LOOK_AT_ALL_EVERY = 5


def announce(transaction: PostgresTransaction, sender: str) -> None:
    payloads, size = [[sender]], 0
    for topic in transaction.topics:
        if size > _PAYLOAD_BYTES:
            payloads.append([sender])
            size = 0
        payloads[-1].append(topic)
        size += len(json.dumps(topic)) + 2
    for payload in payloads:
        if payload[1:]:
            transaction.execute(f"NOTIFY {_CHANNEL}, ?", json.dumps(payload))


async def listen(parameters: dict[str, Any], own: str, topics: Topics) -> None:
    while True:
        with suppress(psycopg.Error, OSError):
            async with await connecting.connect(parameters) as connection:
                await connection.execute(f"LISTEN {_CHANNEL}".encode())
                while True:
                    topics.publish_all()
                    for _ in range(_LOOK_AT_ALL_EVERY):
                        async for notice in connection.notifies(timeout=_LOOK_EVERY):
                            with suppress(ValueError, TypeError):  # Anyone can notify the channel.
                                sender, *heard = json.loads(notice.payload)
                                topics.publish(heard if sender != own else ())
                        topics.publish(_FEW)
        await asyncio.sleep(_LOOK_EVERY / 4)
