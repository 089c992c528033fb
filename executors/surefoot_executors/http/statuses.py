"""What an error status says about the request's fate, and about trying again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from surefoot_executors.http.messages import Response

# Statuses above 511 are vendors' own, and mostly a gateway's. These say that it never reached the
# server, or that the server was too busy.
_NOT_DELIVERED = (521, 523, 525, 526, 529, 530)
# Errors of RFC 9209 that come after the request was passed on.
_PROXY_ERROR = re.compile(r"error=(connection_(terminated|read_timeout)|http_(response|protocol))")
# Envoy, Varnish, Fastly and Heroku say 503 where others say 502 or 504.
_LOST_AS_503 = re.compile(
    rb"reset reason: (connection termination|local reset|remote reset|protocol error)"
    rb"|backend (fetch failed|read error)|(first byte|between bytes) timeout"
    rb"|herokucdn\.com/error-pages/application-error",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|secs?|seconds?)?(?:\s*,.*)?", re.ASCII)
_FIRST_TIMESTAMP = 10**9  # As a wait it would be 31 years, so it is a Unix time.


def answer_was_lost(response: Response) -> bool:
    """Whether a gateway says that it passed the request on, and got no whole answer."""
    status = response.status
    return (
        status in (499, 502, 504)
        or (status > 511 and status not in _NOT_DELIVERED)
        or (status >= 500 and bool(_PROXY_ERROR.search(response.headers.get("proxy-status", ""))))
        or (status == 503 and bool(_LOST_AS_503.search(response.content)))
    )


def may_pass(status: int, wait: float | None) -> bool:
    if status in (403, 409, 413, 423):  # These are for the time being only if they say so.
        return wait is not None
    return status in (408, 425, 429, 499) or (status >= 500 and status not in (501, 505))


def retry_after(headers: Mapping[str, Any]) -> float | None:
    """The seconds that the server asks for."""
    values = [f"{headers.get(name)}ms" for name in ("retry-after-ms", "x-ms-retry-after-ms")]
    values.append(headers.get("retry-after", ""))
    for prefix in ("ratelimit", "x-ratelimit", "x-rate-limit"):
        if headers.get(f"{prefix}-remaining") == "0":
            values.append(headers.get(f"{prefix}-reset", ""))
    # A time is on the server's clock, which may differ from this one.
    now = _timestamp(headers.get("date", "")) or time.time()
    waits = (_wait(value.strip().strip('"'), now) for value in values)
    return next((max(wait, 0) for wait in waits if wait is not None), None)


def _wait(value: str, now: float) -> float | None:
    if not (match := _NUMBER.fullmatch(value)):
        due = _timestamp(value)
        return None if due is None else due - now
    seconds = float(match[1])
    if match[2] == "ms" or seconds >= 1000 * _FIRST_TIMESTAMP:
        seconds /= 1000
    return seconds - now if seconds >= _FIRST_TIMESTAMP else seconds


def _timestamp(value: str) -> float | None:
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
