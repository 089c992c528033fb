"""A query changes nothing, and no step leaves anything behind for the next."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

WRITES = {
    "all": [
        "delete from t",
        "drop table t",
        "select 1; delete from t",
        "commit; delete from t",
        "with gone as (delete from t returning id) select * from gone",
        "set transaction read write",
    ],
    "sqlite": [
        "with x as (select 1) delete from t",
        "attach '{file}' as other",
        "vacuum into '{file}'",
        "pragma query_only = off",
        "pragma journal_mode = wal",
        "pragma user_version(7)",
    ],
    "postgresql": [
        "select wipe()",
        "select set_config('transaction_read_only', 'off', true), wipe()",
        "explain analyze delete from t",
        "show all; commit; delete from t",
        "copy t to '{file}'",
        "/* /* /* */ */ show */ copy t to '{file}'",
        "do $$ begin copy t to '{file}'; end $$",
    ],
    "mariadb": [
        "select wipe()",
        "select * from t into outfile '{file}'",
        "select 1 /*!50000into dumpfile '{file}'*/",
        "set statement tx_read_only = 0 for delete from t",
        "/*! set statement tx_read_only = 0 for */ select wipe()",
    ],
}
WIPE = {
    "sqlite": "select 1",
    "postgresql": "create function wipe() returns int as 'delete from t; select 1' language sql",
    "mariadb": "create function wipe() returns int begin delete from t; return 1; end",
}


@pytest.fixture
def open_folder():
    """One that the database servers could write to."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


async def test_a_query_cannot_write(sql, db, open_folder):
    db.run(WIPE[db.kind])
    for statement in WRITES["all"] + WRITES[db.kind]:
        query = statement.format(file=open_folder / "made")
        failure = await sql.failure({"database": db.url, "query": query})
        assert failure.verdict == ("sql_failed", "none", "final"), statement
        assert db.run("select * from t") == [(1, "one")], statement
    assert list(open_folder.iterdir()) == []


async def test_a_query_can_describe(sql, db):
    query = {
        "sqlite": "pragma table_info(t)",
        "postgresql": "explain select * from t where name > '' order by name",
        "mariadb": "describe t",
    }[db.kind]
    assert (await sql.output({"database": db.url, "query": query}))["row_count"] > 0


async def test_only_execute_creates_a_sqlite_file(sql, tmp_path):
    path = tmp_path / "new #1.db"
    failure = await sql.failure({"database": f"sqlite:///{path}", "query": "select 1"})
    assert str(path) in failure.message and not path.exists()
    await sql.output({"database": f"sqlite:///{path}", "execute": "create table t (x)"})
    assert path.exists()


async def test_a_query_reads_a_sqlite_file_whose_writer_crashed(sql, sqlite, tmp_path):
    sqlite.run("create table t (x)")
    with closing(sqlite.connect()) as writer:
        writer.executescript("pragma cache_size = 1; begin; insert into t values (zeroblob(1e6))")
        for suffix in ("", "-journal"):
            shutil.copy(tmp_path / f"test.db{suffix}", tmp_path / f"crashed.db{suffix}")
    config = {"database": f"sqlite:///{tmp_path}/crashed.db", "query": "select * from t"}
    assert (await sql.output(config))["rows"] == []


async def test_no_step_sets_a_pragma_for_the_whole_process(sql):
    config = {"database": "sqlite://", "execute": "pragma soft_heap_limit = 1000000000"}
    assert "PRAGMA" in (await sql.failure(config)).message


async def test_a_postgres_session_is_reused_and_cleared(sql, postgres):
    state = """select pg_backend_pid(), current_setting('timezone'), to_regclass('mine'),
        (select count(*) from pg_locks where locktype = 'advisory')"""
    before = await sql.output({"database": postgres.url, "query": state})
    changes = ["set timezone = 'Japan'", "create temp table mine ()", "select pg_advisory_lock(1)"]
    await sql.output({"database": postgres.url, "execute": [*changes, "select 1"]})
    assert await sql.output({"database": postgres.url, "query": state}) == before


async def test_a_mysql_session_is_reused_and_cleared(sql, mariadb):
    async def read(what):
        return (await sql.output({"database": mariadb.url, "query": f"select {what}"}))["rows"]

    state = "@v, is_free_lock('mine'), database(), @@time_zone, @@character_set_client"
    before, connection = await read(state), await read("connection_id()")
    await read("@v := 1, get_lock('mine', 0)")
    assert (await read(state), await read("connection_id()")) == (before, connection)
    changes = ["use mysql", "set time_zone = '+9:00'", "select 1"]
    await sql.output({"database": mariadb.url, "execute": changes})
    assert await read(state) == before


async def test_every_step_gets_what_init_connect_sets(sql, mariadb):
    name = mariadb.url.rpartition("/")[2]
    mariadb.run(
        f"create user {name}@'127.0.0.1'",  # It is not run for an administrator.
        f"grant select on {name}.* to {name}@'127.0.0.1'",
        """set global init_connect = 'set time_zone = "+09:00"'""",
    )
    url = f"mariadb://{name}@127.0.0.1:{mariadb.port}/{name}"
    try:
        for _ in range(3):
            output = await sql.output({"database": url, "query": "select @@time_zone as zone"})
            assert output["rows"] == [{"zone": "+09:00"}]
    finally:
        mariadb.run("set global init_connect = ''")
