"""Warnings, truncations, and the values that an error may show."""

import asyncio
from contextlib import closing

import pytest

from tests.cli.shell import Shell

INSERT = "insert into t values (:id, :name)"


async def log_of(sql, config):
    response = await sql.attempt(config)
    assert response.HasField("success"), response
    return [(line.level, line.text) for line in response.log]


async def test_a_postgres_warning_reaches_the_log(sql, postgres):
    statement = "do $$ begin raise warning 'low'; raise notice 'fine'; end $$"
    log = await log_of(sql, {"database": postgres.url, "execute": statement})
    assert log == [("warning", "low"), ("info", "fine")]


@pytest.mark.parametrize("key", ["query", "execute"])
async def test_a_mysql_warning_reaches_the_log(sql, mariadb, key):
    log = await log_of(sql, {"database": mariadb.url, key: "select 1 / 0"})
    assert log == [("warning", "Division by 0")]


async def test_a_flood_of_warnings_is_cut(sql, mariadb):
    log = await log_of(sql, {"database": mariadb.url, "query": "select seq / 0 from seq_1_to_500"})
    assert len(log) == 101 and "left out" in log[-1][1]


@pytest.mark.parametrize(
    "statement",
    [
        "insert into a (s) values ('too long')",
        "insert ignore into a (s) values ('too long')",
        "insert into a (s) values ('𝄞')",
        "insert into a (n) values (1000)",
        "insert into a (n) values ('7 apples')",
        "insert into a (d) values ('soon')",
        "insert into a (n) values (1), (null)",
        "insert into a (n) select if(seq < 100, coalesce(1 / 0, 1), 1000) from seq_1_to_100",
        "select group_concat(seq) from seq_1_to_9",
        "select cast('7 apples' as int)",
        "with recursive s(n) as (select 1 union select n + 1 from s) select * from s",
    ],
)
async def test_a_truncation_fails_even_outside_strict_mode(sql, mariadb, statement):
    mariadb.run("create table a (s char(3) charset latin1, n tinyint not null default 0, d date)")
    statements = [
        "set sql_mode = 'error_for_division_by_zero', group_concat_max_len = 4",
        statement,
    ]
    failure = await sql.failure({"database": mariadb.url, "execute": statements})
    assert failure.verdict == ("sql_failed", "none", "final")
    assert "syntax" not in failure.message
    assert mariadb.run("select * from a") == []


async def test_an_error_in_each_names_the_item_and_its_values(sql, db):
    items = [{"id": 2, "name": "two"}, {"id": "12,50", "name": "three", "unused": "x"}]
    failure = await sql.failure({"database": db.url, "execute": INSERT, "each": items})
    assert failure.message.endswith('(item 1 of each: id = "12,50", name = "three")')
    assert failure.details == {"item": 1}
    assert db.run("select id from t") == [(1,)]


@pytest.mark.parametrize(
    "secret", ["hunter2", "hunter2's \"\\", "hunter2 " + "x" * 150, "hunter2" * 50]
)
async def test_an_error_shows_a_value_whole_or_not_at_all(sql, db, secret):
    """The orchestrator can mask a secret only if it is whole."""
    for statement, value in [
        ("insert into t values (:v, 'x')", secret),
        ("insert into t values (:v, 'x')", {"key": secret}),
        ("insert into t values (2, :v), (3, :v)", secret),
        ("insert into t valuez (2, :v)", secret),
    ]:
        config = {"database": db.url, "execute": statement, "each": [{"v": value}]}
        masked = (await sql.failure(config)).message.replace(secret, "***")
        assert "hunter2" not in masked and "xxx" not in masked


async def test_a_run_masks_a_secret_in_an_error(postgres, tmp_path):
    config = {"database": postgres.url, "execute": "select :v::int"}
    step = {"id": "bad", "sql": config | {"each": [{"v": "${{ secrets.KEY }}"}]}}
    with closing(Shell(tmp_path)) as shell:
        how = {"status": 1, "env": {"SUREFOOT_SECRET_KEY": "hunter2"}}
        run = await asyncio.to_thread(shell.json, "run", shell.flow("leak", step), **how)
    assert run["error"]["message"].endswith('integer: "***" (item 0 of each: v = "***")')
