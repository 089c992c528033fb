"""The data folder: who owns it, its token and its key."""

import fcntl
import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from surefoot_server import locks
from surefoot_server.problems import refusal

DATABASE = "surefoot.db"
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


@dataclass(frozen=True)
class Owner:
    address: str
    # None if it was given its token, and so did not write it down.
    token: str | None
    solo: bool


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

    def announce(self, address: str, own_token: bool, solo: bool) -> None:
        """Lets commands that are given this folder find the orchestrator."""
        host, _, port = address.rpartition(":")
        address = f"{_ANY_ADDRESS.get(host, host)}:{port}"
        card = json.dumps({"address": address, "own_token": own_token, "solo": solo})
        # Written over the last, which needs no room on a full disk.
        os.pwrite(self._card, card.ljust(512).encode(), 0)
        fcntl.flock(self._card, fcntl.LOCK_EX)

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
    token = _read_token(path / "token") if card["own_token"] else None
    return Owner(card["address"], token, card["solo"])


def _read_token(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig").strip()
    except FileNotFoundError:
        return ""
