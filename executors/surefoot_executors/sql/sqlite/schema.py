"""What the tables' definitions say about a statement: where it writes, and a parameter's type."""

import sqlite3

from surefoot_executors.sql.statement import TOP_LEVEL, Statement

COMPARISONS = ("=", "==", "<>", "!=", "<", "<=", ">", ">=")
OPERATORS = ("+", "-", "*", "/", "%", "|")


class Schema:
    """Remembers what it has read, so it is replaced when a statement changes the schema."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._types: dict[tuple[Statement, int], str] = {}

    def columns(self, table: str) -> dict[str, str]:
        """Each column's declared type by its name, all in lower case."""
        query = "SELECT lower(name), lower(type) FROM pragma_table_info(?)"
        return dict(self._db.execute(query, [table]))

    def writes_view(self, statement: Statement) -> bool:
        query = """
            SELECT 1 FROM (SELECT * FROM sqlite_master UNION SELECT * FROM sqlite_temp_master)
            WHERE type = 'view' AND name = ? COLLATE NOCASE"""
        return bool(self._db.execute(query, [statement.identifier(_target(statement))]).fetchone())

    def declared_type(self, statement: Statement, index: int) -> str:
        """The type that a parameter is cast to, or of the column that it is stored in or compared
        with. Empty if the statement does not show one."""
        if (statement, index) not in self._types:
            self._types[statement, index] = self._find_type(statement, index)
        return self._types[statement, index]

    def _find_type(self, statement: Statement, index: int) -> str:
        word = statement.word
        if (word(index - 2), word(index + 1)) == ("cast", "as"):
            return word(index + 2)
        if word(index - 1) in COMPARISONS and word(index + 1) not in OPERATORS:
            return self._column_type(statement, index - 2)
        if statement.argument_of(index) == "in":
            column = statement.parents[index] - 2
            return self._column_type(statement, column - (word(column) == "not"))
        if statement.main_verb in ("insert", "replace"):
            return self._inserted_type(statement, index)
        return ""

    def _column_type(self, statement: Statement, column: int) -> str:
        """Looks in every table that the statement names."""
        name = statement.identifier(column).lower()
        words = {
            statement.identifier(index)
            for index, token in enumerate(statement.tokens)
            if token.kind in ("word", "name")
        }
        types = {self.columns(table).get(name) for table in words} - {None}
        return str(types.pop()) if len(types) == 1 else ""

    def _inserted_type(self, statement: Statement, index: int) -> str:
        """For an item of a row of VALUES, or of the list of the SELECT that is inserted."""
        word, parent, table = statement.word, statement.parents[index], _target(statement)
        if word(index - 1) not in ("(", ",", "select") or word(index + 1) in OPERATORS:
            return ""
        if parent != TOP_LEVEL and not (
            statement.parents[parent] == TOP_LEVEL and word(parent - 1) in ("values", ",")
        ):
            return ""
        before = (each for each in statement.children(parent) if table < each < index)
        position = sum(word(each) == "," for each in before)
        columns = self.columns(statement.identifier(table))
        names = list(columns)
        opening = table + (3 if word(table + 1) == "as" else 1)
        if word(opening) == "(":
            listed = list(statement.children(opening))[::2]
            names = [statement.identifier(each).lower() for each in listed]
        return columns.get(names[position], "") if position < len(names) else ""


def _target(statement: Statement) -> int:
    """The name of the table that an INSERT, UPDATE or DELETE writes."""
    index = (statement.main or 0) + 1
    index += 2 * (statement.word(index) == "or")
    index += statement.word(index) in ("into", "from")
    index += 2 * (statement.word(index + 1) == ".")
    return min(index, len(statement.words) - 1)
