"""When to send a call again. Every change carries a `request_id`, so every call can be."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import grpc

from surefoot import causes, decoding
from surefoot.errors import Unavailable
from surefoot.records import Problem

if TYPE_CHECKING:
    import tenacity

# A server that stops cancels the calls that it still has.
_RETRYABLE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
# gRPC has one code for a connection that broke and one that was never made. Only its text differs.
_NEVER_CONNECTED = ("failed to connect", "errors resolving", "DNS resolution failed")
# A call that lasted this long had reached the server, so its failure starts a new outage.
_CONNECTED_SECONDS = 1.0


@dataclass
class RetryPolicy:
    """How long a client waits for its server: briefly for one that has never answered."""

    addresses: list[str]
    connect_timeout: float
    restart_timeout: float
    reached: bool = False
    # Which of the addresses calls go to. A failure moves it on.
    current: int = 0


class Retries:
    """The retries of one call. It decides, and leaves the sleeping to the caller."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._outage: tenacity.RetryCallState | None = None
        self._sent_at, self._sent_to = time.monotonic(), policy.current

    def answered(self) -> None:
        self._policy.reached = True
        self._outage = None

    def pause_after(self, error: grpc.RpcError) -> float:
        """The seconds to wait before sending again. Raises if the call is not to be sent again."""
        if error.code() not in _RETRYABLE:
            raise decoding.exception(error) from None
        import tenacity  # Slow to load, and most commands never retry.

        policy, cause = self._policy, error.details() or ""
        if not cause.startswith(_NEVER_CONNECTED):
            policy.reached = True
            if time.monotonic() - self._sent_at > _CONNECTED_SECONDS:
                self._outage = None
        if self._outage is None:
            self._outage = tenacity.RetryCallState(tenacity.Retrying(), None, (), {})
        self._outage.set_exception((type(error), error, None))
        limit = policy.restart_timeout if policy.reached else policy.connect_timeout
        if tenacity.stop_after_delay(limit)(self._outage):
            raise _unavailable(", ".join(policy.addresses), cause) from None
        if policy.current == self._sent_to:  # Otherwise another call has moved it on already.
            policy.current = (policy.current + 1) % len(policy.addresses)
        self._sent_to = policy.current
        backoff = tenacity.wait_exponential(multiplier=0.05, max=1) + tenacity.wait_random(0, 0.05)
        pause = backoff(self._outage)
        self._outage.prepare_for_next_attempt()
        self._sent_at = time.monotonic() + pause
        return pause


def _unavailable(address: str, cause: str) -> Unavailable:
    return Unavailable(
        Problem(
            code="unavailable",
            message=f"cannot reach Surefoot at {address}: {causes.in_words(cause)}",
            hint="Check the address, that `surefoot serve` is running, and whether it uses TLS.",
        )
    )
