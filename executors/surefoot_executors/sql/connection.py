"""What a transaction needs of a database. Every method may block, so it runs in a thread."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from surefoot_executors.sql.statement import Statement, Syntax

CONNECT_SECONDS = 10
BATCH_ROWS = 1000


class Result(NamedTuple):
    columns: list[str] | None  # None if the statement gives no rows.
    rows: Iterator[Sequence[Any]]
    changed: int = 0


class Problem(NamedTuple):
    message: str
    retryable: bool


class Connection(ABC):
    syntax: ClassVar[Syntax]
    error: ClassVar[type[Exception]]

    @abstractmethod
    def __init__(self, url: str) -> None: ...

    @staticmethod
    @abstractmethod
    def explain(error: Any) -> Problem: ...

    @abstractmethod
    def begin(self, *, read_only: bool, time_left: float | None) -> None: ...

    @abstractmethod
    def query(self, statement: Statement, values: list[Any]) -> Result:
        """Runs a statement of a read-only transaction, and streams its rows."""

    @abstractmethod
    def execute(self, statement: Statement, values: list[Any]) -> Result: ...

    def may_outlast_rollback(self, statement: Statement) -> bool:
        return False

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def refused_commit(self, error: Any) -> bool:
        """Whether this error from `commit` proves that nothing was committed."""

    def undo(self) -> bool:
        """After a failure, whether all the work is undone. Raises if that cannot be learnt."""
        return True  # Closing the connection rolls back.

    @abstractmethod
    def reset(self) -> bool:
        """Ends the transaction and clears the session. Returns whether it is as good as new."""

    @abstractmethod
    def interrupt(self) -> None:
        """Cancels the running statement. Called from another thread."""

    @abstractmethod
    def sever(self) -> None:
        """Frees a thread that waits on a silent server. Called from another thread."""

    @abstractmethod
    def close(self) -> None: ...


def shut_down(descriptor: int) -> None:
    """Ends a socket's traffic, and leaves closing it to its owner."""
    with suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as copy:
        copy.shutdown(socket.SHUT_RDWR)
