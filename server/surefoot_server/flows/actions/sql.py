"""The config of a `sql` step, and what it declares."""

from typing import Annotated, TypeAlias

from pydantic import Field

from surefoot.sql_scanner import certain_parameters
from surefoot_server.expressions import Constant
from surefoot_server.flows.actions.config import (
    READS,
    WRITES,
    Pairs,
    object_of,
)
from surefoot_server.flows.model import Action
from surefoot_server.flows.parsing.field_types import (
    Expects,
    Filled,
    OrExpression,
    Schema,
    is_expression,
    optional,
    required,
    written_in,
)
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Node

Statement: TypeAlias = Annotated[Filled, written_in("application/sql")]


class Sql(Schema):
    database: Filled = required("The database's URL.")
    query: Statement = optional("A read-only statement. `:name` is bound from `with`.")
    execute: Annotated[
        Statement | Annotated[list[Statement], Field(min_length=1)],
        Expects("a statement or a list of statements"),
    ] = optional("Statements to run in one transaction.")
    each: Annotated[
        OrExpression[list[Pairs]], Expects("a list of objects, or an expression that gives one")
    ] = optional("Runs `execute` once per object, with its fields as parameters.")
    transaction: Annotated[OrExpression[bool], Expects("true or false")] = optional(
        "With `false`, each statement of `execute` commits by itself, as VACUUM must."
    )


def read(node: Node, namespace: Namespace) -> Action:
    fields = node.fields(Sql)
    node.one_of("query", "execute")
    if node.has("each") and node.has("query"):
        node["each"].refuse("`each` goes with `execute`, not `query`", "Use a loop for queries.")
    if node.has("transaction") and node.has("query"):
        node["transaction"].refuse(
            "`transaction` goes with `execute`, not `query`", "A query is always read-only."
        )
    statements = {key: fields.pop(key) for key in ("query", "execute") if key in fields}
    parameters: set[str] = set()
    for written in statements.values():
        for statement in [written.data] if isinstance(written.data, str) else written.data:
            parameters |= certain_parameters(statement)
            if is_expression(statement):
                written.refuse(
                    "a SQL statement cannot hold `${{ }}`, since a value could change its meaning",
                    "Write `:name` in the statement, and give `name` under `with`.",
                )
    constants = {key: Constant(written.data) for key, written in statements.items()}
    config = object_of({key: namespace.value(value) for key, value in fields.items()} | constants)
    defaults = READS if node.has("query") else WRITES
    bound_from_with = frozenset(() if "each" in fields else parameters)
    return Action("sql", config, defaults, frozenset(fields), bound_from_with)
