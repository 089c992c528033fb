"""The `sql` step: a read-only query, or statements in one transaction."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from surefoot_executors.kit import Attempt, Kind
from surefoot_executors.sql.pool import close_pools, pool_for
from surefoot_executors.sql.statement import Statement
from surefoot_executors.sql.transaction import Transaction
from surefoot_executors.sql.url import connection_class


class SqlConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    database: str
    query: str | None = None
    execute: str | Annotated[list[str], Field(min_length=1)] | None = None
    each: list[dict[str, Any]] = [{}]

    @model_validator(mode="after")
    def _reads_or_writes(self) -> Self:
        if (self.query is None) == (self.execute is None):
            raise ValueError("give either query or execute")
        if self.query is not None and "each" in self.model_fields_set:
            raise ValueError("each goes with execute, not with query")
        return self


async def run(config: SqlConfig, attempt: Attempt) -> dict[str, Any]:
    attempt.effect = "none"
    url = config.database.strip()
    driver = connection_class(url)
    read_only = config.query is not None
    texts = config.query or config.execute or ""
    statements = [
        Statement.parse(text, driver.syntax, read_only=read_only)
        for text in ([texts] if isinstance(texts, str) else texts)
    ]
    transaction = Transaction(statements, config.each, attempt, read_only=read_only)
    return await transaction.run(pool_for(url, driver))


KIND = Kind("sql", run, config=SqlConfig, close=close_pools)
