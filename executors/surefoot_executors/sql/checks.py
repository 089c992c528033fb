"""What is refused before a step connects: statements that cannot do what their author meant."""

import re

from surefoot_executors.sql.connection import Connection, Mode, refused
from surefoot_executors.sql.statement import Statement

TRANSACTION_CONTROL = re.compile(
    r"(abort|begin|commit|end|start transaction|xa|prepare transaction|rollback(?!( \w+)? to\b))\b"
)
SAVEPOINT_VERBS = ("savepoint", "release", "rollback")
TEMPORARY = re.compile(r"create (or replace )?(local |global )?temp(orary)? ")
PARAMETER_AS_SORT_KEY = re.compile(
    r"\border by (?:[\w .\"`]+ , )*(:\w+)(?: (?:asc|desc|nulls|limit|offset|fetch|[,)])(?!\S)|$)"
)


def check_step(statements: list[Statement], driver: type[Connection], mode: Mode) -> None:
    for statement in statements:
        if problem := _problem(statement, mode) or driver.check(statement, mode):
            raise refused(problem)
    if all(only_affects_session(statement, driver) for statement in statements):
        raise refused(
            f"what this {statements[0].verb.upper()} does would be thrown away, as each step has "
            "a session of its own. List it in one execute with the statements that need it"
        )


def only_affects_session(statement: Statement, driver: type[Connection]) -> bool:
    if statement.verb in SAVEPOINT_VERBS or TEMPORARY.match(statement.code):
        return True
    return driver.only_affects_session(statement)


def _problem(statement: Statement, mode: Mode) -> str | None:
    if not statement.code:
        return "the statement is empty"
    if "\0" in statement.source:
        return "the statement holds a NUL character"
    verb = statement.verb.upper()
    controls_transaction = TRANSACTION_CONTROL.match(statement.code)
    if mode == "autocommit" and (controls_transaction or statement.verb in SAVEPOINT_VERBS):
        return (
            f"with `transaction: false` each statement commits by itself, so there is no {verb}. "
            "Give the statements that belong together a step of their own"
        )
    if controls_transaction:
        return f"a step is one transaction already, so it cannot hold {verb}"
    if statement.parameters and (key := PARAMETER_AS_SORT_KEY.search(statement.code)):
        return (
            f"{key[1]} is a value and not a column, so ORDER BY would not sort by it. "
            f"Choose the column with CASE {key[1]} WHEN …"
        )
    return None
