"""The calls about tokens, and the audit trail of what they did."""

import re
import time
from collections.abc import AsyncIterator

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api import authentication, authorization, fields
from surefoot_server.api.authentication import CALLER, SERVERS_OWN, Authenticator
from surefoot_server.api.requests import audit_entry, request_keys
from surefoot_server.api.rules import ROLES
from surefoot_server.api.views import timestamp
from surefoot_server.engine.state import RequestKey
from surefoot_server.problems import refusal
from surefoot_server.store import SqlStore, audit
from surefoot_server.store.tokens import Token

_NAME = re.compile(r"[A-Za-z0-9][\w.@+-]{0,127}", re.ASCII)
_MOST_FLOWS = 100


class Administering:
    def __init__(self, store: SqlStore, authenticator: Authenticator) -> None:
        self._store = store
        self._authenticator = authenticator

    async def WhoAmI(self, request: pb.WhoAmIRequest) -> pb.WhoAmIResponse:
        token = CALLER.get().token
        return pb.WhoAmIResponse(info=_show(token), calls=authorization.allowed_calls(token))

    async def SignIn(self, request: pb.SignInRequest) -> pb.SignInResponse:
        if (caller := CALLER.get()).is_session:  # Or a session could be kept up for ever.
            raise refusal("unauthenticated", "signing in takes the token itself")
        session, ends_at = self._authenticator.new_session(caller.token)
        return pb.SignInResponse(session=session, expires_at=timestamp(ends_at))

    async def CreateToken(self, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
        name, now = fields.text(request, "name", required=True), time.time()
        if not _NAME.fullmatch(name):
            raise fields.invalid("name", "use up to 128 letters, digits and . _ - @ +")
        if name.lower() == SERVERS_OWN:
            raise fields.invalid("name", f"`{SERVERS_OWN}` stands for the server's own token")
        flows = tuple(dict.fromkeys(request.flows))
        if len(flows) > _MOST_FLOWS or not all(map(_NAME.fullmatch, flows)):
            raise fields.invalid("flows", f"give the whole names of up to {_MOST_FLOWS} flows")
        expires_at = fields.time(request, "expires_at")
        if expires_at is not None and expires_at <= now:
            raise fields.invalid("expires_at", "that time has passed")
        role, secret = fields.choice(request, "role", ROLES, True), authentication.new_secret()
        token = Token(name, role, flows, authentication.digest_of(secret), now, expires_at)
        await self._store.tokens.create(token, [RequestKey("", audit=audit_entry(request))])
        return pb.CreateTokenResponse(token=secret, info=_show(token))

    async def ListTokens(self, request: pb.ListTokensRequest) -> pb.ListTokensResponse:
        async def found() -> AsyncIterator[Token]:
            after = fields.text(request, "page_token")
            while tokens := await self._store.tokens.after(after, 200):
                for token in tokens:
                    yield token
                after = tokens[-1].name

        tokens, page_token = await fields.page(
            request.page_size, found(), _show, lambda it: it.name
        )
        return pb.ListTokensResponse(tokens=tokens, next_page_token=page_token)

    async def RevokeToken(self, request: pb.RevokeTokenRequest) -> pb.RevokeTokenResponse:
        name = fields.text(request, "name", required=True)
        if name == SERVERS_OWN:
            raise fields.invalid("name", "to change the server's own token, restart with a new one")
        await self._store.tokens.revoke(name, request_keys(request))
        return pb.RevokeTokenResponse()

    async def ListAudit(self, request: pb.ListAuditRequest) -> pb.ListAuditResponse:
        flows, root = CALLER.get().token.flows, ""
        if flow := fields.text(request, "flow"):
            authorization.check_flow(flow)
            flows = (flow,)
        if run_id := fields.text(request, "run_id"):
            if (stored := await self._store.history.run(run_id, brief=True)) is None:
                raise refusal("unknown_run", f"there is no run '{run_id}'")
            root = stored.record.root
        before = fields.number_token(request, 2**62)
        found = audit.entries(self._store.database, root, flows, before)
        entries, token = await fields.page(request.page_size, found, _entry, lambda it: it.id)
        return pb.ListAuditResponse(entries=entries, next_page_token=token)


def _show(token: Token) -> pb.TokenInfo:
    return pb.TokenInfo(
        name=token.name,
        role=token.role,
        flows=token.flows,
        created_at=timestamp(token.created_at),
        expires_at=timestamp(token.expires_at),
    )


def _entry(entry: audit.StoredEntry) -> pb.AuditEntry:
    return pb.AuditEntry(
        time=timestamp(entry.time),
        by=entry.by,
        action=entry.action,
        flow=entry.flow,
        run_id=entry.run,
        details_json=entry.details_json,
    )
