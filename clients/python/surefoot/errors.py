"""Why a call failed. A run that fails is not one of these: it is a `Run` with an `error`."""

from surefoot.records import Problem


class SurefootError(Exception):
    """The base of all that the client raises. `problems` has every reason, and is never empty."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(problem.message for problem in self.problems)


class InvalidRequest(SurefootError):
    """A flow, an input or an argument is wrong."""


class NotFound(SurefootError):
    """There is no such flow, run or step."""


class Conflict(SurefootError):
    """The run's state does not allow the call, or its `request_id` was used for another."""


class Unauthenticated(SurefootError):
    """The token is missing or wrong."""


class Forbidden(SurefootError):
    """The token's role, or the flows that it is limited to, do not allow the call."""


class LimitReached(SurefootError):
    """The request is too large, too many runs are queued, or the server's disk is full."""


class Unavailable(SurefootError):
    """The server could not be reached in time. A change may or may not have been made."""


class TimedOut(SurefootError):
    """The run was still going when `timeout` ran out."""
