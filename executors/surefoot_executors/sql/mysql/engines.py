"""Whether a statement can reach a table that no rollback restores, such as MyISAM's.

This has to be known beforehand: once the connection is lost, there is no one to ask.
"""

import time
from typing import Any

from surefoot.sql_scanner import MYSQL
from surefoot_executors.sql.statement import Statement

TRUSTED_SECONDS = 5
# The schema and the SQL of each view, trigger and routine that is named. In place of SQL there is
# nothing for a table without transactions, and for a definition that the user may not read.
DEFINITIONS = """
    SELECT table_schema, NULL
    FROM information_schema.tables LEFT JOIN information_schema.engines USING (engine)
    WHERE table_schema IN ({schemas}) AND table_name IN ({names})
        AND table_type NOT LIKE '%VIEW' AND NOT transactions <=> 'YES'
    UNION ALL SELECT table_schema, view_definition FROM information_schema.views
    WHERE table_schema IN ({schemas}) AND table_name IN ({names})
    UNION ALL SELECT trigger_schema, action_statement FROM information_schema.triggers
    WHERE event_object_schema IN ({schemas}) AND event_object_table IN ({names})
    UNION ALL SELECT routine_schema, routine_definition FROM information_schema.routines
    WHERE routine_schema IN ({schemas}) AND routine_name IN ({names})"""


class Engines:
    def __init__(self, db: Any) -> None:
        self._db = db
        self._answers: dict[Statement, bool] = {}
        self._expiry = 0.0

    def forget_old_answers(self) -> None:
        if time.monotonic() > self._expiry:
            self._answers, self._expiry = {}, time.monotonic() + TRUSTED_SECONDS

    def lack_rollback(self, statement: Statement) -> bool:
        if statement not in self._answers:
            self._answers[statement] = self._search(statement)
        return self._answers[statement]

    def _search(self, statement: Statement) -> bool:
        """Takes every identifier for a table's, so it may find too much but not too little."""
        names: set[str] = set()
        schemas = {"DATABASE()"}
        seen: set[str] = set()
        pending = [statement]
        while pending:
            for each in pending:
                for index, token in enumerate(each.tokens):
                    # With ANSI_QUOTES, what looks like a string in double quotes is a name.
                    if token.kind in ("word", "name") or token.text.startswith('"'):
                        is_schema = each.word(index + 1) == "."
                        (schemas if is_schema else names).add(
                            self._db.escape(each.identifier(index))
                        )
            with self._db.cursor() as cursor:
                cursor.execute(DEFINITIONS.format(schemas=",".join(schemas), names=",".join(names)))
                found = set(cursor) - seen
            if not all(definition for _, definition in found):
                return True
            seen |= found
            schemas |= {self._db.escape(schema) for schema, _ in found}
            pending = [Statement(definition, MYSQL) for _, definition in found]
        return False
