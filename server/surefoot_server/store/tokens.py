"""Named tokens. Only a hash of each is stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from surefoot_server.engine.state import RequestKey
from surefoot_server.problems import refusal
from surefoot_server.store.database import Database, Row, Transaction
from surefoot_server.store.requests import Receipt
from surefoot_server.store.writer import Writer

_COLUMNS = "name, role, flows, digest, created_at, expires_at"


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: str
    # The flows that it is limited to, if any.
    flows: tuple[str, ...] = ()
    digest: str = ""
    created_at: float | None = None
    expires_at: float | None = None


class Tokens:
    """Each read goes to the database, so that a revocation holds on every node at once."""

    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self._writer = writer

    async def with_digest(self, digest: str) -> Token | None:
        return next(iter(await self._select("digest = ?", digest)), None)

    async def named(self, name: str) -> Token | None:
        return next(iter(await self._select("name = ?", name)), None)

    async def after(self, name: str, limit: int) -> list[Token]:
        return await self._select("name > ? ORDER BY name LIMIT ?", name, limit)

    async def create(self, token: Token, keys: Sequence[RequestKey]) -> None:
        async def work(transaction: Transaction) -> Receipt:
            transaction.lock("tokens")
            if await transaction.fetch("SELECT 1 FROM tokens WHERE name = ?", token.name):
                message = f"there is a token named '{token.name}' already"
                raise refusal("token_exists", message, "Revoke it first, or choose another name.")
            transaction.execute(
                f"INSERT INTO tokens ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
                *(token.name, token.role, " ".join(token.flows), token.digest),
                *(token.created_at, token.expires_at),
            )
            return Receipt()

        await self._writer.request(work, keys)

    async def revoke(self, name: str, keys: Sequence[RequestKey]) -> None:
        async def work(transaction: Transaction) -> Receipt:
            if not await transaction.fetch("DELETE FROM tokens WHERE name = ? RETURNING 1", name):
                raise refusal("unknown_token", f"there is no token named '{name}'")
            return Receipt()

        await self._writer.request(work, keys)

    async def _select(self, where: str, *values: object) -> list[Token]:
        query = f"SELECT {_COLUMNS} FROM tokens WHERE {where}"
        return list(map(_token, await self._database.fetch(query, *values)))


def _token(row: Row) -> Token:
    name, role, flows, *rest = row
    return Token(name, role, tuple(flows.split()), *rest)
