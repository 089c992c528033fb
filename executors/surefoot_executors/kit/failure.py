"""How an attempt says that its work failed."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

# What a failed attempt did to the world: nothing, perhaps a part of its work, or perhaps all.
Effect: TypeAlias = Literal["none", "possible", "unknown"]


class Failure(Exception):
    """Raised by a kind's `run`. The orchestrator decides from these fields what happens next."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        details: Mapping[str, object] | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
        effect: Effect = "possible",
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details
        self.retryable = retryable
        self.retry_after = retry_after
        self.effect = effect


class NotStarted(Exception):
    """The executor lacks a resource of its own, and the work has done nothing yet.

    The orchestrator sends the step again, and counts no attempt.
    """
