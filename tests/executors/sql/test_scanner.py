"""The orchestrator and the executor find the same parameters."""

import pytest

from surefoot.sql_scanner import certain_parameters


@pytest.mark.parametrize(
    ("statement", "names"),
    [
        ("select :a, :größe::int, ':b', \":c\" -- :d\n/* :e */ where x=:f", {"a", "größe", "f"}),
        ("select $$ :x $$, $q$ :y $q$, :a", {"a"}),
        ("select list[1:n], list[:2], @v := :a", {"a"}),
        ("select `:x`, :a # :y", {"a"}),
        (r"select 'it\'s :x'", set()),
        ("/* /* */ :x */ select :a", {"a"}),
        ("select ':x", set()),
    ],
)
def test_publishing_asks_only_for_what_every_database_would_bind(statement, names):
    assert certain_parameters(statement) == names
