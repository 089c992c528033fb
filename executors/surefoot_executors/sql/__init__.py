"""The `sql` step: a read-only query, or statements that write."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from surefoot_executors.kit import Attempt, Kind
from surefoot_executors.sql.checks import check_step
from surefoot_executors.sql.connection import Mode
from surefoot_executors.sql.pool import close_pools, pool_for
from surefoot_executors.sql.statement import parse
from surefoot_executors.sql.transaction import Transaction
from surefoot_executors.sql.url import connection_class


class SqlConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    database: str
    query: str | None = None
    execute: str | Annotated[list[str], Field(min_length=1)] | None = None
    each: list[dict[str, Any]] | None = None
    transaction: bool = True

    @model_validator(mode="after")
    def _reads_or_writes(self) -> Self:
        if (self.query is None) == (self.execute is None):
            raise ValueError("give either query or execute")
        if self.query is not None and (extra := self.model_fields_set & {"each", "transaction"}):
            raise ValueError(f"{min(extra)} goes with execute, not with query")
        if self.each is None and "each" in self.model_fields_set:
            raise ValueError("each must be a list, not null")
        return self

    @property
    def mode(self) -> Mode:
        if self.query is not None:
            return "query"
        return "transaction" if self.transaction else "autocommit"


async def run(config: SqlConfig, attempt: Attempt) -> dict[str, Any]:
    attempt.effect = "none"
    url = config.database.strip().removeprefix("jdbc:")
    driver = connection_class(url)
    texts = config.query or config.execute or ""
    statements = [
        parse(text, driver.dialect) for text in ([texts] if isinstance(texts, str) else texts)
    ]
    check_step(statements, driver, config.mode)
    transaction = Transaction(statements, config.each, attempt, config.mode)
    return await transaction.run(pool_for(url, driver))


KIND = Kind("sql", run, config=SqlConfig, close=close_pools)
