"""One step's work on one connection: done in a thread, and stopped from the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from surefoot_executors.kit import Attempt, Failure, UnusableOutput
from surefoot_executors.kit.failure import Effect
from surefoot_executors.sql.connection import Connection, Problem
from surefoot_executors.sql.output import Output
from surefoot_executors.sql.pool import Pool
from surefoot_executors.sql.statement import Statement, bind_all, hide_values

STOP_SECONDS = 3  # Inside the orchestrator's grace period.
INTERRUPT_EVERY = 0.1


class Stopped(Exception):
    """Ends the thread's work after a timeout or a cancellation."""


class Transaction:
    def __init__(
        self,
        statements: list[Statement],
        items: list[dict[str, Any]],
        attempt: Attempt,
        *,
        read_only: bool,
    ) -> None:
        self._statements = statements
        # Every value is checked before any statement runs.
        self._calls = bind_all(statements, items, attempt.inputs)
        self._attempt = attempt
        self._read_only = read_only
        self._connection: Connection | None = None
        self._values: dict[str, Any] = {}  # Of the running statement, to keep out of its error.
        self._output: dict[str, Any] | None = None
        self._failure: Exception | None = None
        # Either a stop comes before a point of no return, or it sees the effect of that point.
        self._lock = threading.Lock()
        self._stopping = False
        self._committing = False

    async def run(self, pool: Pool) -> dict[str, Any]:
        async with pool.slots:
            self._connection = pool.take()
            work = _in_thread(lambda: self._work(pool))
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
                        await asyncio.shield(_in_thread(self._interrupt))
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
            connection = self._begin(pool)
            self._output = self._perform(connection)
            reusable = connection.reset()
        except Exception as error:
            if self._output is None:
                self._failure = self._explain(error, pool.driver)
        finally:
            self._release(reusable)

    def _begin(self, pool: Pool) -> Connection:
        if self._connection:
            # Nothing of the step has been sent, so a stale connection is simply replaced.
            with suppress(pool.driver.error):
                self._connection.begin(read_only=self._read_only, time_left=None)
                return self._connection
            self._release(reusable=False)
        self._connection = connection = pool.driver(pool.url)
        connection.begin(read_only=self._read_only, time_left=self._attempt.time_left())
        return connection

    def _perform(self, connection: Connection) -> dict[str, Any]:
        output = Output(self._proceed)
        run = connection.query if self._read_only else connection.execute
        for call in self._calls:
            for index, (statement, values) in enumerate(zip(self._statements, call, strict=True)):
                self._values = dict(zip(statement.names, values, strict=True))
                self._proceed(
                    final=not self._read_only and connection.may_outlast_rollback(statement)
                )
                output.add(index, run(statement, values))
        if self._read_only:
            self._proceed()  # An interrupted query may end early with no error.
        else:
            self._proceed(final=True)
            self._committing = True
            connection.commit()
        return output.finish(self._read_only)

    def _proceed(self, final: bool = False) -> None:
        """Raises if a stop was asked. `final` says that what comes next cannot be taken back."""
        with self._lock:
            if self._stopping:
                raise Stopped
            if final:
                self._attempt.effect = "unknown"

    def _explain(self, error: Exception, driver: type[Connection]) -> Exception:
        effect = self._attempt.effect = self._effect_after(error)
        if isinstance(error, Failure | UnusableOutput):
            return Failure(
                error.code, error.message, details=getattr(error, "details", None), effect=effect
            )
        if isinstance(error, driver.error):
            problem = driver.explain(error)
        elif isinstance(error, OverflowError | ValueError):  # A value that cannot be converted.
            problem = Problem(str(error), False)
        else:
            return error
        message = hide_values(problem.message, self._values)
        if effect == "unknown" and self._committing:
            message = f"the commit was sent, but not confirmed: {message}"
        return Failure("sql_failed", message, retryable=problem.retryable, effect=effect)

    def _effect_after(self, error: Exception) -> Effect:
        connection = self._connection
        if connection is None or self._read_only:
            return "none"
        if self._committing and not (
            isinstance(error, connection.error) and connection.refused_commit(error)
        ):
            return "unknown"
        try:
            return "none" if connection.undo() else "possible"
        except connection.error:  # The server rolls back what it can when a client is gone.
            return self._attempt.effect

    def _release(self, reusable: bool) -> None:
        with self._lock:
            if reusable and not self._stopping:
                return
            connection, self._connection = self._connection, None
        if connection:
            connection.close()


def _in_thread(function: Callable[[], None]) -> asyncio.Future[None]:
    """A daemon thread: one that is stuck connecting must not hold up the executor's exit."""
    done: Future[None] = Future()

    def work() -> None:
        try:
            function()
        finally:
            done.set_result(None)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(done)
