"""Parameters that hold an ISO 8601 time with a zone, as every JavaScript `Date` does.

MariaDB reads no zone, and MySQL no `Z`. Yet the same text must reach a VARCHAR unchanged, and
neither server tells what type it expects. So the text is sent as it is, and where the server
objects to it as a time, the statement is rolled back and run with that time in the session's zone.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import pymysql
from pymysql.constants import ER

from surefoot_executors.sql.mysql.results import TRUNCATIONS
from surefoot_executors.sql.parameters import Values
from surefoot_executors.sql.statement import Statement

T = TypeVar("T")

ZONED = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)", re.ASCII)
ORDERINGS = ("<", "<=", ">", ">=")


class Times:
    """What one step has learnt about one statement. Parameters are known by their token's index."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._times: set[int] = set()
        # The server does not object when it answers MIN or MAX from an index, so these are
        # taken for times until it objects to that.
        self._presumed = {
            index
            for index in statement.parameters
            if statement.word(index - 1) in ORDERINGS or statement.word(index + 1) in ORDERINGS
        }
        self._padding: dict[int, str] = {}
        self._on_trial: int | None = None

    def literal(self, index: int, value: Any) -> str | None:
        """The SQL for a time with a zone, or None for any other value."""
        if not (instant := _instant(value)):
            return None
        if index == self._on_trial:
            # As long as before, so that a text column which is too short still objects.
            return f"'{instant.date().isoformat().rjust(len(value))}'"
        if index in self._times or index in self._presumed:
            return _in_session_zone(instant)
        return f"'{value}{self._padding.get(index, '')}'"

    def settle(
        self, values: Values, run: Callable[[], T], savepoint: Callable[[], Callable[[], bool]]
    ) -> T:
        """Calls `run`, which writes the values with `literal`, until the server accepts them."""
        zoned = self._zoned(values)
        if zoned.keys() <= self._times:
            return run()
        go_back = savepoint()
        objection: pymysql.Error | None = None
        while True:
            try:
                result = run()
            except pymysql.Error as error:
                objection = error
                code, message = error.args[0], error.args[-1]
                needs_trial = code == ER.WARN_DATA_TRUNCATED
                if not (needs_trial or (code in TRUNCATIONS and self._learn(message, zoned))):
                    raise
                if not go_back():
                    advice = "Here, give the time without its zone"
                    raise pymysql.DataError(code, f"{message}. {advice}") from None
                if needs_trial and not self._learn_by_trial(message, zoned, run, go_back):
                    raise
                continue
            if objection and self._padding:  # Padded text must never be kept.
                raise objection
            return result

    def _zoned(self, values: Values) -> dict[int, set[str]]:
        found = {}
        for index, name in self._statement.parameters.items():
            value = values[name]
            is_spread = isinstance(value, list) and self._statement.in_list(index)
            if texts := set(filter(_instant, value if is_spread else [value])):
                found[index] = texts
        return found

    def _learn(self, message: str, zoned: dict[int, set[str]]) -> bool:
        """Returns whether there is something new to try."""
        suspects = [
            index
            for index in zoned.keys() - self._times - self._presumed
            if any(f"'{text}{self._padding.get(index, '')}'" in message for text in zoned[index])
        ]
        self._padding = {}
        if len(suspects) == 1:
            self._times.update(suspects)
        elif suspects:  # They hold the same text. Spaces after it show which one the server means.
            self._padding = {index: " " * count for count, index in enumerate(suspects, 1)}
        elif self._presumed & zoned.keys():
            self._presumed = set()
        else:
            return False
        return True

    def _learn_by_trial(
        self,
        message: str,
        zoned: dict[int, set[str]],
        run: Callable[[], object],
        go_back: Callable[[], bool],
    ) -> bool:
        """With IGNORE, or outside strict mode, the server names the column and not the value.

        So each parameter in turn is replaced by a plain date, until the objection goes.
        """
        for index in sorted(zoned.keys() - self._times):
            self._on_trial, objection = index, None
            try:
                run()
            except (pymysql.DataError, pymysql.IntegrityError) as error:
                objection = error.args[-1]
            finally:
                self._on_trial = None
            if not go_back():
                return False
            if objection != message:
                self._times.add(index)
                return True
        return False


def _instant(value: Any) -> datetime | None:
    if isinstance(value, str) and ZONED.fullmatch(value):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(value).astimezone(UTC).replace(tzinfo=None)
    return None


def _in_session_zone(utc: datetime) -> str:
    # CONVERT_TZ does nothing outside these years, so the offset is that of the nearest one.
    year = min(max(utc.year, 1971), 2037)
    near = utc if year == utc.year else utc.replace(year=year, day=min(utc.day, 28))
    offset = f"TIMESTAMPDIFF(SECOND, '{near}', CONVERT_TZ('{near}', '+00:00', @@time_zone))"
    return f"(TIMESTAMP '{utc}' + INTERVAL {offset} SECOND)"
