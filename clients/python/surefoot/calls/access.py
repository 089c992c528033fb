"""The calls about tokens and the audit trail."""

from collections.abc import Iterable
from datetime import datetime

from surefoot.calls.base import CallGroup, new_id, texts, timestamp
from surefoot.records import (
    AuditEntry,
    Identity,
    NewToken,
    TokenInfo,
)
from surefoot.rpc import Call, paged, unary
from surefoot.v1 import orchestrator_pb2 as api


class AccessCalls(CallGroup):
    @unary
    def who_am_i(self) -> Call[Identity]:
        """Says which token the client has, and which calls it may make."""
        return Call(
            api.WhoAmIRequest(),
            lambda answer: Identity(**vars(self.record(answer.info)), calls=tuple(answer.calls)),
        )

    @unary
    def create_token(
        self,
        name: str,
        role: str,
        *,
        flows: Iterable[str] = (),
        expires_at: datetime | None = None,
    ) -> Call[NewToken]:
        """Makes a named token. Its `token` is never shown again."""
        request = api.CreateTokenRequest(
            name=name, role=role, flows=texts(flows), expires_at=timestamp(expires_at)
        )
        return Call(
            request, lambda answer: NewToken(**vars(self.record(answer.info)), token=answer.token)
        )

    @paged
    def tokens(self) -> Call[Iterable[TokenInfo]]:
        """Lists the named tokens."""
        return Call(api.ListTokensRequest(), lambda page: map(self.record, page.tokens))

    @unary
    def revoke_token(self, name: str, *, request_id: str | None = None) -> Call[None]:
        """Ends a named token at once."""
        request = api.RevokeTokenRequest(name=name, request_id=request_id or new_id())
        return Call(request, lambda _: None)

    @paged
    def audit(
        self, *, run_id: str | None = None, flow: str | None = None
    ) -> Call[Iterable[AuditEntry]]:
        """Lists who changed what, newest first."""
        request = api.ListAuditRequest(run_id=run_id or "", flow=flow or "")
        return Call(request, lambda page: map(self.record, page.entries))
