"""PostgreSQL, which several orchestrators can share. It needs the `postgres` extra."""

from surefoot_server.store.postgres.database import PostgresDatabase
from surefoot_server.store.postgres.transfer import move_in

__all__ = ["PostgresDatabase", "move_in"]
