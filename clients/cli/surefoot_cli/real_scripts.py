"""Running a script's own code for a flow test, whose mock says `real: true`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from surefoot_server import data
from surefoot_server.engine.ports import Assignment, Outcome

_DEFAULT_SECONDS = 60.0


class RealScripts:
    """On a thread and a loop of its own, since the test's loop knows no real time."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._runner = asyncio.Runner()
        self._was_used = False

    def run(self, assignment: Assignment, seconds: float | None) -> Outcome:
        self._was_used = True
        work = _run(assignment, _DEFAULT_SECONDS if seconds is None else seconds)
        return self._thread.submit(self._runner.run, work).result()

    def close(self) -> None:
        if self._was_used:
            self._thread.submit(self._runner.run, _close()).result()
            self._thread.submit(self._runner.close).result()
        self._thread.shutdown()


async def _run(assignment: Assignment, seconds: float) -> Outcome:
    from surefoot_executors import script  # Few tests need it, and it is slow to load.
    from surefoot_executors.kit import Attempt, Failure, UnusableOutput

    config = script.Config.model_validate(data.load(assignment.config_json))
    attempt = Attempt(inputs_json=assignment.inputs_json, step_key=assignment.step_key)
    try:
        async with asyncio.timeout(seconds):
            return Outcome("success", data.load((await script.run(config, attempt)).json))
    except TimeoutError:
        message = "the attempt ran out of time"
        return Outcome(
            "failure", code="timeout", message=message, retryable=True, effect="possible"
        )
    except UnusableOutput as unusable:
        return Outcome("unusable", code=unusable.code, message=unusable.message)
    except Failure as failure:
        return Outcome(
            "failure",
            code=failure.code,
            message=failure.message,
            details=failure.details or {},
            retryable=failure.retryable,
            effect=failure.effect or attempt.effect,
        )


async def _close() -> None:
    from surefoot_executors import script

    assert script.KIND.close
    await script.KIND.close()
