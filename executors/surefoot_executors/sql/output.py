"""Gathers the results of a step's statements into `{rows, columns, row_count}`."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from surefoot_executors.kit import Failure, Rows
from surefoot_executors.sql.connection import Result


class Output:
    """The rows are those of the last statement that gives any, over all items of `each`."""

    def __init__(self, raise_if_stopped: Callable[[], None]) -> None:
        self._raise_if_stopped = raise_if_stopped
        self._statement = -1
        self._columns: list[str] = []
        self._rows = Rows()
        self._changed = 0

    def add(self, statement: int, result: Result) -> None:
        self._changed += result.changed
        if result.columns is None or statement < self._statement:
            return
        if statement > self._statement:
            self._statement, self._columns, self._rows = statement, result.columns, Rows()
        for name, count in Counter(result.columns).items():
            if count > 1:
                message = f"{count} columns are named {name!r}; rename them with AS"
                raise Failure("sql_failed", message)
        for row in result.rows:
            self._raise_if_stopped()
            self._rows.append(dict(zip(result.columns, row, strict=True)))

    def finish(self, read_only: bool) -> dict[str, Any]:
        row_count = len(self._rows) if read_only else self._changed
        return {"rows": self._rows, "columns": self._columns, "row_count": row_count}
