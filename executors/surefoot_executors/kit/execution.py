"""Runs one attempt to its one outcome, whatever becomes of the calls that ask for it."""

import asyncio
import inspect
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import msgspec

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit import outcome
from surefoot_executors.kit.attempt import Attempt
from surefoot_executors.kit.descriptors import lacks_descriptors
from surefoot_executors.kit.failure import Failure, NotStarted
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.orchestrators import Orchestrator
from surefoot_executors.kit.rows import Rows
from surefoot_executors.kit.settings import Settings
from surefoot_executors.kit.threads import in_thread
from surefoot_executors.kit.values import UnusableOutput, parse_json

Answer: TypeAlias = Callable[[pb.ExecuteResponse], None]

DEFAULT_LEASE = 60.0
# A declined step comes back at once, so its answer is held for this long.
DECLINE_SECONDS = 0.25

_read_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Stop(NamedTuple):
    """A reason to stop an attempt, as it will be reported."""

    code: str
    message: str
    retryable: bool


TIMEOUT = Stop("timeout", "the attempt ran out of time", True)
CANCELLED = Stop("cancelled", "the attempt was cancelled", False)
LEASE_EXPIRED = Stop("lease_expired", "the executor lost contact with the orchestrator", True)
SHUTDOWN = Stop("executor_stopped", "the executor was shut down", True)


class Execution:
    def __init__(
        self,
        request: pb.ExecuteRequest,
        kind: Kind | None,
        settings: Settings,
        owner: Orchestrator,
        on_end: Callable[[], None],
    ) -> None:
        allowed = seconds(request, "time_allowed")
        lease = seconds(request, "lease")
        attempt = Attempt(
            step_key=request.step_key,
            run_id=request.run_id,
            path=request.step_path,
            number=request.attempt_number,
            idempotent=request.idempotent,
            traceparent=request.traceparent,
            settings=settings,
            deadline=None if allowed is None else time.monotonic() + allowed,
        )
        self.log = attempt.lines
        self.response: pb.ExecuteResponse | None = None
        # The bytes in the response.
        self.size = 0
        self.pages: Rows | None = None
        self.owner = owner
        self._attempt = attempt
        self._lease = DEFAULT_LEASE if lease is None else lease
        self._on_end = on_end
        self._stop: Stop | None = None
        self._began = False
        self._answers: list[tuple[Answer, int]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._task = asyncio.create_task(self._run(request, kind))
        self._watch_the_time()

    def tell(self, answer: Answer, withhold_above: int) -> None:
        """Gives the outcome, now or when there is one."""
        response = self.response
        if response is None:
            self._answers.append((answer, withhold_above))
        elif 0 < withhold_above < self.size and _can_withhold(response):
            answer(pb.ExecuteResponse(success=pb.Success(withheld_bytes=self.size)))
        else:
            answer(response)

    def stop(self, reason: Stop) -> None:
        """Only the first stop counts: a second would interrupt the clean-up after the first."""
        if self._stop is None and self.response is None:
            self._stop = reason
            self._attempt.stopping.set()
            if self._began:
                self._task.cancel()

    def _watch_the_time(self) -> None:
        time_left = self._attempt.time_left()
        lease_left = self.owner.heard + self._lease - time.monotonic()
        if time_left == 0:
            self.stop(TIMEOUT)
        elif lease_left <= 0:
            self.stop(LEASE_EXPIRED)
        else:
            delay = min(lease_left, time_left or lease_left)
            self._timer = self._task.get_loop().call_later(delay, self._watch_the_time)

    async def _run(self, request: pb.ExecuteRequest, kind: Kind | None) -> None:
        try:
            response = await self._respond(request, kind)
        except BaseException as error:  # Even SystemExit ends only this attempt.
            response = outcome.failure(self._explain(error))
        if self._timer is not None:
            self._timer.cancel()
        response.log.extend(self.log.close())
        self._attempt.inputs, self._attempt.inputs_json = {}, ""  # The outcome may be kept long.
        self.response, self.size = response, response.ByteSize()
        self._on_end()
        while self._answers:
            self.tell(*self._answers.pop())

    async def _respond(self, request: pb.ExecuteRequest, kind: Kind | None) -> pb.ExecuteResponse:
        try:
            response, self.pages = outcome.success(await self._work(request, kind))
        except Failure as failure:
            return outcome.failure(failure)
        except UnusableOutput as error:
            return outcome.unusable(error)
        except Exception as error:
            untouched = not self._began or self._attempt.effect == "none"
            if not (isinstance(error, NotStarted) or (untouched and lacks_descriptors(error))):
                raise
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(DECLINE_SECONDS)
            return pb.ExecuteResponse(declined=pb.DECLINED_NOT_STARTED)
        return response

    async def _work(self, request: pb.ExecuteRequest, kind: Kind | None) -> object:
        self._attempt.raise_if_stopping()
        if kind is None:
            message = f"this executor does not serve the kind {request.kind!r}"
            raise Failure("invalid_config", message, effect="none")
        config = kind.check(_parse(request.config_json, "invalid_config", "config_json"))
        text = self._attempt.inputs_json = request.inputs_json or "{}"
        if kind.parses_inputs or not _is_surely_an_object(text):
            inputs = _parse(text, "invalid_input", "inputs_json")
            if not isinstance(inputs, dict):
                raise Failure("invalid_input", "inputs_json is not an object", effect="none")
            self._attempt.inputs = inputs
        self._began = True
        if inspect.iscoroutinefunction(kind.run):
            return await kind.run(config, self._attempt)
        output = await _in_thread(kind.run, config, self._attempt)
        if inspect.iscoroutine(output):  # From a lambda, or an object with an async __call__.
            self._attempt.raise_if_stopping()
            return await output
        return output

    def _explain(self, error: BaseException) -> Failure:
        effect = self._attempt.effect if self._began else "none"
        if self._stop is None or not isinstance(error, asyncio.CancelledError):
            self._attempt.log("".join(traceback.format_exception(error)).rstrip(), "error")
        if self._stop is not None:
            code, message, retryable = self._stop
            return Failure(code, message, retryable=retryable, effect=effect)
        message = "".join(traceback.format_exception_only(error)).strip()
        return Failure("executor_error", message, effect=effect)


def seconds(request: pb.ExecuteRequest, field: Any) -> float | None:
    """A duration of the request, or None if it is unset."""
    if not request.HasField(field):
        return None
    duration = getattr(request, field)
    return float(duration.seconds + duration.nanos / 1e9)


def _can_withhold(response: pb.ExecuteResponse) -> bool:
    return response.HasField("success") and not response.success.paged_key


def _is_surely_an_object(text: str) -> bool:
    try:
        _read_members(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _parse(text: str, code: str, field: str) -> object:
    try:
        return parse_json(text or "{}")
    except ValueError as error:
        raise Failure(code, f"{field} is not valid JSON: {error}", effect="none") from None


async def _in_thread(
    run: Callable[[Any, Attempt], object], config: object, attempt: Attempt
) -> object:
    """A thread cannot be cancelled, so this outlasts a cancellation and gives its real result."""
    result: Future[object] = Future()  # Unlike asyncio's, it can hold any exception.

    def work() -> None:
        try:
            result.set_result(run(config, attempt))
        except BaseException as error:
            result.set_exception(error)

    ended = in_thread(work, new=True)
    try:
        await asyncio.shield(ended)
    except asyncio.CancelledError:
        await ended
    return result.result()
