"""Which requests have been carried out, so that one sent again changes nothing more."""

import sqlite3
from typing import NamedTuple

from surefoot_server.store.writer import Table, Writer


class Receipt(NamedTuple):
    id: str
    # Of the request's content.
    digest: str
    # The run that it started or changed, with which the receipt is removed.
    run: str = ""
    # What else is needed to answer as before.
    answer: str = ""


_RECEIPTS = Table[Receipt]("REPLACE INTO requests VALUES (?, ?, ?, ?)", tuple)


class Receipts:
    def __init__(self, connection: sqlite3.Connection, writer: Writer) -> None:
        self._connection = connection
        self._writer = writer

    def find(self, request_id: str) -> Receipt | None:
        if unwritten := self._writer.unwritten(_RECEIPTS, (request_id,)):
            return unwritten
        query = "SELECT id, digest, run, answer FROM requests WHERE id = ?"
        row = self._connection.execute(query, (request_id,)).fetchone()
        return Receipt(*row) if row else None

    def is_written(self, receipt: Receipt) -> bool:
        return self._writer.unwritten(_RECEIPTS, (receipt.id,)) is None

    def save(self, receipt: Receipt) -> None:
        self._writer.put(_RECEIPTS, (receipt.id,), receipt)
