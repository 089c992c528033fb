"""Opening the database that the settings name, and moving a data folder into PostgreSQL."""

import os
from contextlib import closing
from pathlib import Path
from types import ModuleType

from surefoot_server.folder import DATABASE, Folder
from surefoot_server.problems import refusal
from surefoot_server.secrets import Sealer, Secrets
from surefoot_server.settings import Settings
from surefoot_server.store import Database, Protection, SqliteDatabase


async def open_database(
    settings: Settings, folder: Folder | None, secrets: Secrets
) -> tuple[Database, Protection]:
    """A node of a cluster has no folder."""
    if folder:
        protection = Protection(secrets, Sealer(folder.keys(os.environ.get("SUREFOOT_KEY"))))
        return SqliteDatabase.open(folder.database, protection), protection
    postgres, sealer = _postgres(), _shared_sealer()
    database = await postgres.PostgresDatabase.open(settings.database, sealer, settings.insecure)
    return database, Protection(secrets, sealer)


async def migrate(
    data: Path, secrets_folder: Path | None, url: str, insecure: bool
) -> dict[str, int]:
    """Gives the number of rows of each table. The folder cannot be served afterwards."""
    if not (data / DATABASE).exists():
        raise refusal("not_found", f"there are no flows or runs in {data}", "Name it with --data.")
    postgres, sealer = _postgres(), _shared_sealer()
    with closing(Folder(data)) as folder:
        secrets = Secrets.from_environment(os.environ, secrets_folder or data / "secrets")
        database, protection = await open_database(Settings(data), folder, secrets)
        await database.close()  # It is in today's format now.
        sizes: dict[str, int] = await postgres.move_in(
            folder.database, protection.sealer, url, sealer, insecure, folder.mark_as_moved
        )
        return sizes


def _postgres() -> ModuleType:
    try:
        from surefoot_server.store import postgres
    except ImportError:
        hint = "Install it: pip install 'surefoot[postgres]'"
        raise refusal("invalid_setting", "--database needs the `postgres` extra", hint) from None
    return postgres


def _shared_sealer() -> Sealer:
    try:
        return Sealer(os.environ.get("SUREFOOT_KEY", "").splitlines() or [""])
    except ValueError:
        message = "a cluster needs SUREFOOT_KEY: at least 32 characters, the same on every node"
        raise refusal("invalid_setting", message, "Make one with `openssl rand -hex 32`.") from None
