"""Gathers the results of a step's statements into `{rows, columns, row_count}`."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from surefoot_executors.kit import Failure, Rows
from surefoot_executors.sql.connection import Result
from surefoot_executors.sql.statement import Statement


class Output:
    def __init__(self, raise_if_stopped: Callable[[], None]) -> None:
        self._raise_if_stopped = raise_if_stopped
        self._position = -1
        self._columns: list[str] = []
        self._rows = Rows()
        self._row_count: int | None = 0
        self._row_count_at_savepoint: dict[str, int | None] = {}

    def read(self, result: Result) -> None:
        """Takes a query's result, in place of any that came before it."""
        if self._columns:
            self._rows = Rows()
        self._append(result)
        self._row_count = len(self._rows)

    def add(self, position: int, statement: Statement, result: Result) -> None:
        """The rows are those of the last statement that gives any, over all items of `each`."""
        self._count(statement, result.written)
        if result.columns is not None and position >= self._position:
            if position > self._position:
                self._position, self._rows = position, Rows()
            self._append(result)

    def finish(self) -> dict[str, Any]:
        return {"rows": self._rows, "columns": self._columns, "row_count": self._row_count}

    def _count(self, statement: Statement, written: int | None) -> None:
        if statement.verb in ("savepoint", "rollback"):
            name = statement.identifier(-1).lower()
            if statement.verb == "savepoint":
                self._row_count_at_savepoint[name] = self._row_count
            else:
                self._row_count = self._row_count_at_savepoint.get(name)
        elif self._row_count is not None:
            self._row_count = None if written is None else self._row_count + written

    def _append(self, result: Result) -> None:
        self._columns = columns = result.columns or []
        for name, count in Counter(columns).items():
            if count > 1:
                message = f"{count} columns are named {name!r}; rename them with AS"
                raise Failure("sql_failed", message)
        for row in result.rows:
            self._raise_if_stopped()
            self._rows.append(dict(zip(columns, row, strict=True)))
