"""One step's work on one connection: done in a thread, and stopped from the event loop."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from surefoot_executors.kit import Attempt, Failure, NotStarted, UnusableOutput, lacks_descriptors
from surefoot_executors.kit.failure import Effect
from surefoot_executors.kit.threads import in_thread
from surefoot_executors.sql.checks import only_affects_session
from surefoot_executors.sql.connection import Connection, Mode, Problem
from surefoot_executors.sql.messages import describe, hide_fragments
from surefoot_executors.sql.output import Output
from surefoot_executors.sql.parameters import Values, check_values
from surefoot_executors.sql.pool import Pool
from surefoot_executors.sql.statement import Statement

STOP_SECONDS = 3  # Inside the orchestrator's grace period.
INTERRUPT_EVERY = 0.1
MAX_WARNINGS = 100


class Stopped(Exception):
    """Ends the thread's work after a timeout or a cancellation."""


class Call(NamedTuple):
    """One run of one statement."""

    position: int  # Of the statement, in `execute`.
    statement: Statement
    item: int | None  # Its index in `each`.
    values: Values

    def bound(self) -> Values:
        names = self.statement.parameters.values()
        return {name: self.values[name] for name in names if name in self.values}


class Transaction:
    def __init__(
        self,
        statements: list[Statement],
        items: list[dict[str, Any]] | None,
        attempt: Attempt,
        mode: Mode,
    ) -> None:
        self._statements = statements
        self._items = items
        self._attempt = attempt
        self._mode = mode
        self._connection: Connection | None = None
        self._call: Call | None = None  # The one that an error or a warning is about.
        self._warnings = 0
        self._output: dict[str, Any] | None = None
        self._failure: Exception | None = None
        # Either a stop comes before a point of no return, or it sees the effect of that point.
        self._lock = threading.Lock()
        self._stopping = False
        self._began = False
        self._committing = False
        self._committed = False

    async def run(self, pool: Pool) -> dict[str, Any]:
        async with pool.slots:
            self._connection = pool.take()
            work = in_thread(lambda: self._work(pool))
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                await self._stop(work)
                if self._output is None:
                    raise
            finally:
                if work.done() and self._connection:
                    pool.keep(self._connection)
        if self._output is None:
            raise self._failure or RuntimeError("the transaction ended with no outcome")
        return self._output

    async def _stop(self, work: asyncio.Future[None]) -> None:
        with self._lock:
            self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                # An interrupt that lands between two statements is lost, so it is repeated.
                # A commit is left to finish, since only its answer can tell what happened.
                while not work.done():
                    if not self._committing:
                        await asyncio.shield(in_thread(self._interrupt))
                    await asyncio.wait([work], timeout=INTERRUPT_EVERY)
        with self._lock, suppress(Exception):
            if connection := self._connection:
                connection.sever()
                if work.done():  # A late interrupt must not hit the connection's next user.
                    self._connection = None
                    connection.close()

    def _interrupt(self) -> None:
        with suppress(Exception):  # It may be closed by now, or the server out of reach.
            if connection := self._connection:
                connection.interrupt()

    # All that follows runs in the thread.

    def _work(self, pool: Pool) -> None:
        reusable = False
        try:
            # Every value is checked before any statement runs.
            for call in self._calls():
                check_values(call.statement, call.values)
            connection = self._begin(pool)
            connection.log = self._log
            self._output = self._perform(connection)
            connection.log = None
            reusable = connection.reset()
        except Exception as error:
            if self._output is None:
                self._failure = self._explain(error, pool.driver)
        finally:
            self._release(reusable)

    def _calls(self) -> Iterator[Call]:
        inputs = self._attempt.inputs
        items = [(None, {})] if self._items is None else enumerate(self._items)
        for index, item in items:
            values = inputs | item
            for position, statement in enumerate(self._statements):
                self._call = Call(position, statement, index, values)
                yield self._call
        self._call = None

    def _begin(self, pool: Pool) -> Connection:
        if self._connection:
            # Nothing of the step has been sent, so a stale connection is simply replaced.
            with suppress(pool.driver.error):
                self._connection.begin(self._mode, None)
                return self._connection
            self._release(reusable=False)
        self._connection = connection = pool.driver(pool.url)
        connection.begin(self._mode, self._attempt.time_left())
        return connection

    def _perform(self, connection: Connection) -> dict[str, Any]:
        output = Output(self._proceed)
        self._proceed()
        self._began = True
        for position, statement, _, values in self._calls():
            if self._mode == "query":
                connection.query(statement, values, output.read)
                self._proceed()  # An interrupted query may end early with no error.
                continue
            autocommit = self._mode == "autocommit"
            self._proceed(final=connection.may_outlast_rollback(statement) or autocommit)
            output.add(position, statement, connection.execute(statement, values))
            if autocommit:
                self._commit(connection)
                self._committed |= not only_affects_session(statement, type(connection))
        connection.verify()
        if self._mode == "transaction":
            self._proceed(final=True)
            self._commit(connection)
        return output.finish()

    def _commit(self, connection: Connection) -> None:
        self._committing = True
        connection.commit()
        self._committing = False

    def _proceed(self, final: bool = False) -> None:
        """Raises if a stop was asked. `final` says that what comes next cannot be taken back."""
        with self._lock:
            if self._stopping:
                raise Stopped
            if final:
                self._attempt.effect = "unknown"

    def _log(self, text: str, level: str) -> None:
        self._warnings += 1
        if self._warnings <= MAX_WARNINGS:
            self._attempt.log(self._without_fragments(text) + self._about_item(), level)
        elif self._warnings == MAX_WARNINGS + 1:
            self._attempt.log("the database's further messages are left out", "warning")

    def _explain(self, error: Exception, driver: type[Connection]) -> Exception:
        effect = self._attempt.effect = self._effect_after(error)
        if effect == "none" and lacks_descriptors(error):
            return NotStarted()
        if isinstance(error, Failure | UnusableOutput):
            code, problem = error.code, Problem(error.message, False)
        elif isinstance(error, driver.error):
            code, problem = "sql_failed", driver.explain(error)
        elif isinstance(error, OverflowError | ValueError):  # A value that cannot be converted.
            code, problem = "sql_failed", Problem(str(error), False)
        else:
            return error
        message = self._without_fragments(problem.message) + self._about_item()
        if effect == "unknown" and self._committing:
            message = f"the commit was sent, but not confirmed: {message}"
        details = getattr(error, "details", None)
        if self._call and self._call.item is not None:
            details = {**(details or {}), "item": self._call.item}
        return Failure(code, message, details=details, retryable=problem.retryable, effect=effect)

    def _without_fragments(self, message: str) -> str:
        return hide_fragments(message, self._call.bound()) if self._call else message

    def _about_item(self) -> str:
        if self._call is None or self._call.item is None:
            return ""
        return (
            f" (item {self._call.item} of each: {describe(self._call.bound())}".rstrip(": ") + ")"
        )

    def _effect_after(self, error: Exception) -> Effect:
        connection = self._connection
        if connection is None or not self._began or self._mode == "query":
            return "none"
        if self._committing and not (
            isinstance(error, connection.error) and connection.refused_commit(error)
        ):
            return "unknown"
        try:
            return "none" if connection.undo() and not self._committed else "possible"
        except connection.error:  # The server rolls back what it can when a client is gone.
            return self._attempt.effect

    def _release(self, reusable: bool) -> None:
        with self._lock:
            if reusable and not self._stopping:
                return
            connection, self._connection = self._connection, None
        if connection:
            connection.close()
