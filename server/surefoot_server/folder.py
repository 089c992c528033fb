"""The data folder: who owns it, its token and its key."""

import fcntl
import json
import os
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from surefoot_server import locks
from surefoot_server.context import Fingerprint
from surefoot_server.problems import refusal

DATABASE = "surefoot.db"
_FOLLOWED = "followed"
_CARD_BYTES = 16 * 1024
_MOVED = "moved"
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


@dataclass(frozen=True)
class Owner:
    address: str
    # None if it was given its token, and so did not write it down.
    token: str | None
    solo: bool
    pid: int = 0
    # A command's is of all that its steps get, and a server's of its secrets and variables.
    context: Fingerprint = field(default_factory=Fingerprint)
    # Empty if all its executors are elsewhere.
    working_folder: str = ""
    secrets_folder: str = ""


class Folder:
    """Held by one orchestrator at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / DATABASE
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = locks.take(path / "lock")
        except OSError as error:
            message = f"cannot use the data folder {path}: {error.strerror}"
            raise refusal("unusable_folder", message, "Name another with --data.") from None
        if lock is None:
            hint = "Stop that one first, or name another folder with --data."
            raise refusal("data_in_use", f"another orchestrator owns {path}", hint)
        if (path / _MOVED).exists():
            os.close(lock)
            hint = f"Use --database or --server. If the move failed, remove {path / _MOVED}."
            raise refusal("data_moved", f"{path} has been moved into PostgreSQL", hint)
        self._lock = lock
        # A lock of its own, so that looking for the owner never keeps one from starting.
        self._card = locks.open_private(path / "owner")

    def token(self) -> str:
        return self._generated("token")

    def keys(self, given: str | None) -> list[str]:
        """The one that seals, and then all others that may open what is stored."""
        if given:
            return [given, *_read_token(self.path / "key").splitlines()]
        return self._generated("key").splitlines()

    def _generated(self, name: str) -> str:
        if not (text := _read_token(self.path / name)):
            text = secrets.token_urlsafe(32)
            with os.fdopen(locks.open_private(self.path / name), "w") as written:
                written.write(text + "\n")
                written.flush()
                os.fsync(written.fileno())
        return text

    def announce(self, owner: Owner) -> None:
        """Lets commands that are given this folder find the orchestrator."""
        host, _, port = owner.address.rpartition(":")
        card = asdict(owner) | {"address": f"{_ANY_ADDRESS.get(host, host)}:{port}"}
        card["own_token"] = card.pop("token") is not None
        (self.path / _FOLLOWED).unlink(missing_ok=True)
        # Written over the last, with room to spare, so that it needs none on a full disk.
        size = max(_CARD_BYTES, os.fstat(self._card).st_size)
        with open(self._card, "wb", closefd=False) as file:
            file.write(json.dumps(card).ljust(size).encode())
        fcntl.flock(self._card, fcntl.LOCK_EX)

    def mark_as_moved(self) -> None:
        with (self.path / _MOVED).open("w") as mark:
            mark.write(
                "The runs in this folder go on in PostgreSQL. Serving it would repeat them.\n"
            )
            mark.flush()
            os.fsync(mark.fileno())

    def close(self) -> None:
        os.close(self._card)
        os.close(self._lock)


def find_owner(path: Path) -> Owner | None:
    """The orchestrator that is serving the folder now."""
    try:
        with (path / "owner").open() as file:
            if not locks.is_held(file.fileno()):
                return None
            card = json.load(file)
    except (FileNotFoundError, NotADirectoryError):
        return None
    token = _read_token(path / "token") if card.pop("own_token") else None
    return Owner(token=token, context=Fingerprint(**card.pop("context", {})), **card)


def note_followed(path: Path, owner: Owner, run_id: str) -> None:
    """Tells other commands that a solo owner advances the run. Without it, they only wait."""
    with suppress(OSError), (path / _FOLLOWED).open("ab") as file:
        file.write(_followed_line(owner, run_id))


def is_followed(path: Path, owner: Owner, run_id: str) -> bool:
    with suppress(FileNotFoundError), (path / _FOLLOWED).open("rb") as file:
        return _followed_line(owner, run_id) in file
    return False


def _followed_line(owner: Owner, run_id: str) -> bytes:
    return f"{owner.pid} {owner.address} {run_id!a}\n".encode()


def _read_token(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig").strip()
    except FileNotFoundError:
        return ""
