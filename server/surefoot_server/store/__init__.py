"""The engine's records in a SQL database, and the committed reads that the API makes.

`engine.ports.store` is the contract. The SQL is written once, for any `database.Database`.
"""

from surefoot_server.store.catalog import Version
from surefoot_server.store.codec import Protection
from surefoot_server.store.database import Database
from surefoot_server.store.history import History, StoredRun, StoredStep
from surefoot_server.store.schedules import ScheduleMark
from surefoot_server.store.search import RunFilter
from surefoot_server.store.sqlite import SqliteDatabase
from surefoot_server.store.store import SqlStore

__all__ = [
    "Database",
    "History",
    "Protection",
    "RunFilter",
    "ScheduleMark",
    "SqlStore",
    "SqliteDatabase",
    "StoredRun",
    "StoredStep",
    "Version",
]
