"""Copying every table between SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg

from surefoot_server.problems import refusal
from surefoot_server.secrets import Sealer
from surefoot_server.store import schema
from surefoot_server.store.postgres import connecting, setup
from surefoot_server.store.postgres.statements import from_database, to_database
from surefoot_server.store.sqlite import connect

_NO_TIME_LIMIT = "SET idle_in_transaction_session_timeout = 0"
_RESEALED = {
    "sealed": "reseal(sealed)",
    "message": "iif(message LIKE '{%', message, reseal(message))",
}


async def move_in(
    source: Path,
    old_sealer: Sealer,
    url: str,
    sealer: Sealer,
    insecure: bool,
    before_commit: Callable[[], None],
) -> dict[str, int]:
    """Copies a SQLite database into an empty one, in one transaction. Gives each table's size."""
    try:
        async with await connecting.connect(connecting.parameters(url, insecure)) as connection:
            await connection.execute(_NO_TIME_LIMIT)
            async with connection.transaction():
                await setup.prepare(connection, sealer)
                await _refuse_unless_empty(connection)
                with closing(connect(source)) as original:
                    original.text_factory = lambda stored: stored.decode(errors="replace")
                    original.create_function(
                        "reseal", 1, lambda it: it and sealer.seal(old_sealer.unseal(it))
                    )
                    sizes = {it: await _copy_in(original, connection, it) for it in schema.COLUMNS}
                await connection.execute("ANALYZE " + ", ".join(sizes))
                before_commit()
            return sizes
    except psycopg.Error as error:
        raise connecting.unusable(error) from None
    except sqlite3.OperationalError as error:
        if "user-defined function" not in str(error):
            raise
        message = "the folder holds a value that none of its keys opens"
        hint = "Set SUREFOOT_KEY to that key, or add it as a line of the folder's `key` file."
        raise refusal("wrong_key", message, hint) from None


def copy_out(parameters: dict[str, Any], target: Path) -> None:
    """Blocks. Writes the database, as of one moment, into an empty SQLite file."""
    with psycopg.connect(**parameters) as connection, closing(connect(target)) as copy:
        connection.execute(connecting.SET_UP_SESSION)
        connection.execute(f"{_NO_TIME_LIMIT}; BEGIN ISOLATION LEVEL REPEATABLE READ".encode())
        copy.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {schema.FOR_SQLITE}")
        for table, columns in schema.COLUMNS.items():
            rows = connection.cursor().stream(f"SELECT {', '.join(columns)} FROM {table}".encode())
            statement = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            copy.executemany(statement, map(from_database, rows))
        copy.commit()


async def _refuse_unless_empty(connection: psycopg.AsyncConnection[Any]) -> None:
    await connection.execute("LOCK TABLE nodes")
    for table in ("nodes", *schema.COLUMNS):
        cursor = await connection.execute(f"SELECT 1 FROM {table} LIMIT 1".encode())
        if await cursor.fetchall():
            hint = "Migrate into a new database, before any node has been started on it."
            raise refusal("database_not_empty", f"the database already has {table}", hint)


async def _copy_in(
    original: sqlite3.Connection, connection: psycopg.AsyncConnection[Any], table: str
) -> int:
    # The inbox gets new numbers, in the same order.
    names = [it for it in schema.COLUMNS[table] if (table, it) not in schema.SERIALS]
    columns, values = ", ".join(names), ", ".join(_RESEALED.get(it, it) for it in names)
    count = 0
    async with connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN".encode()) as copy:
        for row in original.execute(f"SELECT {values} FROM {table} ORDER BY rowid"):
            await copy.write_row(list(map(to_database, row)))
            count += 1
    return count
