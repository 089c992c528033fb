"""What a transaction needs of a database. Every method may block, so it runs in a thread."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from surefoot.sql_scanner import Dialect
from surefoot_executors.kit import Failure
from surefoot_executors.sql.statement import Statement

CONNECT_SECONDS = 10
NEEDS_AUTOCOMMIT = "Give the step `transaction: false`"

# A read-only query, statements in one transaction, or statements that each commit by themselves.
Mode: TypeAlias = Literal["query", "transaction", "autocommit"]
Row: TypeAlias = Sequence[Any]


class Result(NamedTuple):
    columns: list[str] | None  # None if the statement gives no rows.
    rows: Iterable[Row]
    written: int | None = 0  # None if the database does not tell.


class Problem(NamedTuple):
    message: str
    retryable: bool


class Connection(ABC):
    dialect: ClassVar[Dialect]
    error: ClassVar[type[Exception]]
    # Takes the text and the level of the database's warnings, while a step holds the connection.
    log: Callable[[str, str], None] | None = None

    @abstractmethod
    def __init__(self, url: str) -> None: ...

    @staticmethod
    @abstractmethod
    def check(statement: Statement, mode: Mode) -> str | None:
        """Why the statement is refused, where the database itself would let it through."""

    @staticmethod
    @abstractmethod
    def only_affects_session(statement: Statement) -> bool:
        """Whether all that it does is lost when the step ends."""

    @staticmethod
    @abstractmethod
    def explain(error: Any) -> Problem: ...

    @abstractmethod
    def begin(self, mode: Mode, time_left: float | None) -> None: ...

    @abstractmethod
    def query(
        self, statement: Statement, values: Mapping[str, Any], read: Callable[[Result], None]
    ) -> None:
        """Streams the rows to `read`. If that is called again, the last result is the one."""

    @abstractmethod
    def execute(self, statement: Statement, values: Mapping[str, Any]) -> Result: ...

    def may_outlast_rollback(self, statement: Statement) -> bool:
        return False

    def verify(self) -> None:  # noqa: B027
        """After the last statement, raises a Failure if any of them turned out to do nothing."""

    @abstractmethod
    def commit(self) -> None:
        """Called once for a transaction, and after each statement in autocommit mode."""

    @abstractmethod
    def refused_commit(self, error: Any) -> bool:
        """Whether this error from `commit` proves that nothing was committed."""

    @abstractmethod
    def undo(self) -> bool:
        """After a failure, whether all work since the last commit is undone, or will be on close.

        Raises if that cannot be learnt.
        """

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


def refused(message: str) -> Failure:
    return Failure("sql_failed", message, effect="none")


def check_query_verb(statement: Statement, verbs: tuple[str, ...]) -> str | None:
    if statement.verb in verbs:
        return None
    return (
        f"a query is read-only, and begins with {', '.join(verbs).upper()}, "
        f"not with {statement.verb!r}. Check its syntax, or use execute to change data"
    )


def convert_columns(
    rows: Iterable[Row], converters: Mapping[int, Callable[[Any], Any]]
) -> Iterable[Row]:
    """The rows, with the values of some columns converted. Null stays null."""

    def converted() -> Iterator[Row]:
        for row in map(list, rows):
            for column, convert in converters.items():
                if row[column] is not None:
                    row[column] = convert(row[column])
            yield row

    return converted() if converters else rows


def shut_down(descriptor: int) -> None:
    """Ends a socket's traffic, and leaves closing it to its owner."""
    with suppress(OSError):
        borrowed = socket.socket(fileno=descriptor)  # A copy would need a free descriptor.
        try:
            borrowed.shutdown(socket.SHUT_RDWR)
        finally:
            borrowed.detach()
