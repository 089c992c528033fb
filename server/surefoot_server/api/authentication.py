"""Which token a request has."""

import hashlib
import hmac
import secrets
import time
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from surefoot_server import named_tokens
from surefoot_server.problems import Refused, refusal
from surefoot_server.store.tokens import Token, Tokens

SERVERS_OWN = "admin"
SESSION_SECONDS = 7 * 86_400
_SESSION_PREFIX = "session~"


class Caller(NamedTuple):
    token: Token
    # What the request presented: the token, or a session of the console.
    credential: str

    @property
    def is_session(self) -> bool:
        return self.credential.startswith(_SESSION_PREFIX)


ANONYMOUS = Caller(Token("(link)", "anonymous"), "")
# Whose call the current task is answering.
CALLER: ContextVar[Caller] = ContextVar("caller")


def named_token() -> str:
    """The caller's name, unless it has the server's own token."""
    name = CALLER.get().token.name
    return "" if name == SERVERS_OWN else name


def new_secret() -> str:
    return named_tokens.generate()


def digest_of(secret: str) -> str:
    """A token is random and long, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Authenticator:
    def __init__(self, tokens: Tokens, own_token: str, takes_sessions: bool = False) -> None:
        """Only the console's listener `takes_sessions`, so a cookie opens nothing else."""
        self._tokens = tokens
        self._key = own_token.encode()
        self._own = Caller(Token(SERVERS_OWN, "admin"), own_token)
        self._takes_sessions = takes_sessions

    async def identify(self, headers: Iterable[tuple[str, Any]] | None) -> Caller:
        """The names of `headers` are in lower case. Raises Refused."""
        for name, value in headers or ():
            if name == "authorization" and value[:7].lower() == "bearer ":
                return await self.verify(value[7:])
        raise _unauthenticated()

    async def verify(self, credential: str) -> Caller:
        if hmac.compare_digest(credential.encode(errors="replace"), self._key):
            return self._own
        token = None
        if credential.startswith(named_tokens.PREFIX):
            token = await self._tokens.with_digest(digest_of(credential))
        elif self._takes_sessions and credential.startswith(_SESSION_PREFIX):
            token = await self._of_session(credential)
        if token is None:
            raise _unauthenticated()
        if token.expires_at is not None and token.expires_at <= time.time():
            hint = "Ask an admin for a new one."
            raise refusal("unauthenticated", f"the token '{token.name}' has expired", hint)
        return Caller(token, credential)

    def new_session(self, token: Token) -> tuple[str, float]:
        """A session and its end. It is signed and not stored, so every node knows it."""
        ends_at = int(time.time()) + SESSION_SECONDS
        claim = f"{_SESSION_PREFIX}{token.name}~{ends_at}~{secrets.token_hex(8)}"
        return f"{claim}~{self._sign(claim, token)}", ends_at

    async def _of_session(self, session: str) -> Token | None:
        if not session.isascii() or session.count("~") != 4:
            return None
        _, name, ends_at, _, signature = session.split("~")
        token = self._own.token if name == SERVERS_OWN else await self._tokens.named(name)
        if token and hmac.compare_digest(signature, self._sign(session.rpartition("~")[0], token)):
            return token if int(ends_at) > time.time() else None
        return None

    def _sign(self, claim: str, token: Token) -> str:
        """With the digest, a new token of the same name does not inherit the sessions."""
        return hmac.new(self._key, f"{claim} {token.digest}".encode(), "sha256").hexdigest()


def _unauthenticated() -> Refused:
    hint = "Send `authorization: Bearer TOKEN`, with a token from `surefoot token create` or the "
    hint += "server's own: its SUREFOOT_TOKEN, or else the `token` file of its data folder."
    return refusal("unauthenticated", "the token is missing or wrong", hint)
