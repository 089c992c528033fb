"""What every call goes through, however it arrives: its rule, and turning errors into refusals."""

import logging
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api import authorization
from surefoot_server.api.authentication import ANONYMOUS, CALLER, Authenticator
from surefoot_server.api.requests import SECRETS
from surefoot_server.api.rules import NO_TOKEN, RULES, Rule
from surefoot_server.engine.ports import Damaged, NewerData, StoreUnavailable
from surefoot_server.problems import Refused, machine_fault, refusal
from surefoot_server.secrets import Secrets
from surefoot_server.store import SqlStore

logger = logging.getLogger(__name__)

SERVICE = pb.DESCRIPTOR.services_by_name["Orchestrator"]
# A call that has been open for this long has its token checked again before it is told more.
_TRUSTED_FOR = 1.0


class Endpoints:
    def __init__(
        self,
        parts: Sequence[object],
        authenticator: Authenticator,
        store: SqlStore,
        secrets: Secrets,
    ) -> None:
        """`parts` hold a method for each call between them."""
        self._authenticator = authenticator
        self._store = store
        self._secrets = secrets
        self._answers = {}
        for name in SERVICE.methods_by_name:
            (self._answers[name],) = [getattr(it, name) for it in parts if hasattr(it, name)]

    async def identify(self, name: str, headers: Any) -> None:
        """Sets the caller of the current task, or raises Refused."""
        is_open = name in RULES and RULES[name].roles is NO_TOKEN
        CALLER.set(ANONYMOUS if is_open else await self._authenticator.identify(headers))
        SECRETS.set(self._secrets)

    def admit(self, name: str) -> Rule:
        return authorization.check_rule(RULES.get(name), CALLER.get().token, name)

    async def unary(self, name: str, request: Any) -> Any:
        rule, began = await self._authorize(name, request), time.monotonic()
        response = await self._answers[name](request)
        if not rule.action:  # A change that has been made must not read as refused.
            await self._verify_again(began)
        return response

    async def stream(self, name: str, request: Any) -> AsyncGenerator[Any, None]:
        await self._authorize(name, request)
        verified_at = time.monotonic()
        async with aclosing(self._answers[name](request)) as responses:
            async for response in responses:
                verified_at = await self._verify_again(verified_at)
                yield response

    def refusal_for(self, error: Exception) -> Refused:
        if isinstance(error, Damaged):
            error = refusal(error.error.code, error.error.message)
        elif isinstance(error, NewerData):
            error = refusal(error.code, f"the run cannot be opened: {error.message}", error.hint)
        elif isinstance(error, StoreUnavailable):
            error = error.refusal("nothing was changed")
        elif isinstance(error, OSError | MemoryError):
            logger.warning("a fault of the machine stops a call", extra={"problem": str(error)})
            error = machine_fault(error)
        if not isinstance(error, Refused):
            logger.error("a call failed", exc_info=error)
            error = refusal("internal_error", "the call failed; the server's log says why")
        return error.masked(self._secrets.mask_text)

    async def _authorize(self, name: str, request: Any) -> Rule:
        rule = self.admit(name)
        await authorization.check_request(rule, CALLER.get().token, request, self._store)
        return rule

    async def _verify_again(self, verified_at: float) -> float:
        if (now := time.monotonic()) - verified_at < _TRUSTED_FOR or CALLER.get() is ANONYMOUS:
            return verified_at
        await self._authenticator.verify(CALLER.get().credential)
        return now
