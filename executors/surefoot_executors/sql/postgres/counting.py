"""How many rows a statement wrote. The server's own count leaves out those of a WITH clause."""

from functools import lru_cache
from typing import Any, NamedTuple

import psycopg

from surefoot.sql_scanner import POSTGRES
from surefoot_executors.sql.connection import Result
from surefoot_executors.sql.statement import TOP_LEVEL, WRITING_VERBS, Statement


def rows_written(statement: Statement, cursor: psycopg.Cursor[Any]) -> int | None:
    tag = (cursor.statusmessage or "").partition(" ")[0].lower()
    if tag in ("call", "do") or (statement.verb == "with" and _writing_queries(statement)):
        return None
    if tag == "explain":
        runs = not {"analyze", "analyse"}.isdisjoint(statement.words)
        return None if runs and not set(WRITING_VERBS).isdisjoint(statement.words) else 0
    fills_new_table = tag == "select" and cursor.description is None
    loads = tag == "copy" and any(
        statement.word(i) == "from" for i in statement.children(TOP_LEVEL)
    )
    return cursor.rowcount if tag in WRITING_VERBS or fills_new_table or loads else 0


class Counted(NamedTuple):
    """A statement rewritten so that each row begins with the count, and whether the row is real."""

    statement: Statement
    gives_rows: bool

    def split(self, result: Result) -> Result:
        rows = list(result.rows)
        columns = result.columns[2:] if result.columns and self.gives_rows else None
        return Result(columns, (row[2:] for row in rows if row[1]), rows[0][0])


@lru_cache(maxsize=256)
def counted(statement: Statement) -> Counted | None:
    """None if no query of the WITH clause writes, or the statement cannot stand in one itself."""
    queries, main, verb = _writing_queries(statement), statement.main, statement.main_verb
    if not queries or main is None or verb == "merge":
        return None
    if verb == "select" and _has(statement, TOP_LEVEL, "into"):
        return None
    texts = {}
    for opening in queries.values():
        if not _has(statement, opening, "returning"):
            texts[max(statement.children(opening))] = " RETURNING 1)"
    names = [*queries, "surefoot_main"] if verb in WRITING_VERBS else queries
    count = " + ".join(f"(SELECT count(*) FROM {name})" for name in names)
    gives_rows = verb not in WRITING_VERBS or _has(statement, TOP_LEVEL, "returning")
    texts[main] = f", surefoot_main AS ({verb}"
    texts[len(statement.tokens) - 1] = (
        f"{statement.tokens[-1].text}{'' if gives_rows else ' RETURNING 1'}) "
        f"SELECT * FROM (SELECT {count}) written "
        "LEFT JOIN (SELECT true, * FROM surefoot_main) given ON true"
    )
    return Counted(Statement(statement.replace(texts), POSTGRES), gives_rows)


def _writing_queries(statement: Statement) -> dict[str, int]:
    """The name and the `(` of each query in the WITH clause that writes."""
    word, queries, name = statement.word, {}, ""
    for index in statement.children(TOP_LEVEL):
        if index == statement.main:
            break
        if word(index - 1) in ("with", "recursive", ","):
            name = statement.tokens[index].text
        elif word(index) == "(" and word(index - 1) in ("as", "materialized"):
            verbs = (word(each) for each in statement.children(index) if word(each - 1) in "()")
            if any(verb in WRITING_VERBS for verb in verbs if verb != "replace"):
                queries[name] = index
    return queries


def _has(statement: Statement, parent: int, word: str) -> bool:
    return any(statement.words[index] == word for index in statement.children(parent))
