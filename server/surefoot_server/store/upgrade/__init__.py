"""Rewriting a database of format 1, which release 0.1.0 wrote, in one transaction."""

import sqlite3
from contextlib import suppress

import sqlite_utils

from surefoot_server.store import schema
from surefoot_server.store.codec import Protection
from surefoot_server.store.upgrade.tables import Converter


def upgrade(connection: sqlite3.Connection, protection: Protection) -> None:
    migrations = sqlite_utils.Migrations("surefoot")

    @migrations(name="format_2")
    def rewrite(database: sqlite_utils.Database) -> None:
        old = [name for name in database.table_names() if not name.startswith(("_", "sqlite_"))]
        indexes = "SELECT name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL"
        for (index,) in connection.execute(f"{indexes} AND tbl_name NOT GLOB '_*'").fetchall():
            connection.execute(f"DROP INDEX {index}")
        for table in old:
            connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        for statement in schema.FOR_SQLITE.split(";"):
            connection.execute(statement)
        Converter(connection, protection).convert()
        for table in old:
            connection.execute(f"DROP TABLE old_{table}")

    # Format 1 held secrets in clear, which must not stay behind in free pages.
    connection.execute("PRAGMA secure_delete = ON")
    connection.text_factory = lambda stored: stored.decode(errors="replace")
    migrations.apply(sqlite_utils.Database(connection, execute_plugins=False))
    connection.text_factory = str
    connection.execute("PRAGMA secure_delete = OFF")
    with suppress(sqlite3.OperationalError):  # It needs room for a second copy.
        connection.execute("VACUUM")
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
