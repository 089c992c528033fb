"""A statement that would do nothing, or whose effect would be lost, works or is refused."""

import pytest

DELETE = "delete from t"
REFUSED = {
    "all": [
        ("create temporary table a (x int)", "thrown away"),
        ("savepoint s", "thrown away"),
    ],
    "sqlite": [
        ("pragma foreign_keys = off", "thrown away"),
        ("attach ':memory:' as other", "thrown away"),
        (["pragma foriegn_keys = off", DELETE], "no PRAGMA"),
        ([DELETE, "pragma foreign_keys = off", DELETE], "Put it before"),
        ("pragma journal_mode = wal", "transaction: false"),
        ("pragma page_size = 8192", "transaction: false"),
        ("vacuum", "transaction: false"),
    ],
    "postgresql": [
        ("set search_path = other", "thrown away"),
        ("listen news", "thrown away"),
        ("lock table t", "thrown away"),
        ("select pg_advisory_lock(1)", "thrown away"),
        ("vacuum", "transaction: false"),
        ("create index concurrently on t (id)", "transaction: false"),
        ([DELETE, "set transaction isolation level serializable"], "before any query"),
        ([DELETE, "set role pg_monitor", "grant select on pg_class to public"], "no privileges"),
        ([DELETE, "copy t from stdin"], "COPY"),
        ([DELETE, "copy t to stdout"], "COPY"),
    ],
    "mariadb": [
        ("use mysql", "thrown away"),
        ("set foreign_key_checks = 0", "thrown away"),
        ("select get_lock('a', 1)", "thrown away"),
        ([DELETE, "set transaction isolation level serializable"], "Put it before"),
        ([DELETE, "set session transaction isolation level serializable"], "Put it before"),
    ],
}
REBUILD = [
    "PRAGMA foreign_keys=OFF",
    "create table new (id integer primary key, name text)",
    "insert into new (id) select id from parent where id <= :last",
    "drop table parent",
    "alter table new rename to parent",
    "PRAGMA foreign_key_check",
    "PRAGMA foreign_keys=ON",
]


async def test_it_is_refused(sql, db):
    for execute, cause in REFUSED["all"] + REFUSED[db.kind]:
        failure = await sql.failure({"database": db.url, "execute": execute}, timeout=10)
        assert failure.verdict == ("sql_failed", "none", "final"), execute
        assert cause in failure.message, execute
        assert db.run("select id from t") == [(1,)], execute


async def test_sqlites_recipe_for_rebuilding_a_table_keeps_the_children(sql, sqlite):
    sqlite.run(
        "create table parent (id integer primary key)",
        "create table child (id references parent on delete cascade)",
        "insert into parent values (1)",
        "insert into child values (1)",
    )
    config = {"database": sqlite.url, "execute": REBUILD}
    assert "has no row in parent" in (await sql.failure(config, {"last": 0})).message
    await sql.output(config, {"last": 1})
    assert sqlite.run("select * from child join parent using (id)") == [(1, None)]


async def test_a_level_of_isolation_applies(sql, server):
    level = {
        "postgresql": "show transaction_isolation",
        "mariadb": "select lower(trx_isolation_level) from information_schema.innodb_trx"
        " where trx_mysql_thread_id = connection_id()",
    }[server.kind]
    statements = ["set transaction isolation level serializable", DELETE, level]
    (row,) = (await sql.output({"database": server.url, "execute": statements}))["rows"]
    assert list(row.values()) == ["serializable"]


async def test_a_write_to_a_database_in_memory_is_refused(sql):
    failure = await sql.failure({"database": "sqlite://", "execute": "create table a (x)"})
    assert "thrown away" in failure.message


async def test_a_query_does_not_notify(sql, postgres):
    failure = await sql.failure({"database": postgres.url, "query": "select pg_notify('a', 'b')"})
    assert "belongs in execute" in failure.message


async def test_a_failure_that_mysql_gives_as_a_row_fails(sql, mariadb):
    failure = await sql.failure({"database": mariadb.url, "execute": "optimize table absent"})
    assert "doesn't exist" in failure.message


async def test_sqlite_pragmas_that_change_the_file(sql, sqlite):
    sqlite.run("create table a (x)")
    config = {"database": sqlite.url, "transaction": False}
    failure = await sql.failure(config | {"execute": "pragma page_size = 8192"})
    assert "need a VACUUM" in failure.message
    statements = ["pragma page_size = 8192", "vacuum", "pragma journal_mode = WAL"]
    await sql.output(config | {"execute": statements})
    await sql.output({"database": sqlite.url, "execute": "pragma user_version = 7"})
    settings = "select * from pragma_page_size, pragma_journal_mode, pragma_user_version"
    assert sqlite.run(settings) == [(8192, "wal", 7)]


@pytest.mark.parametrize("statement", ["set local work_mem = 100", "set constraints all deferred"])
async def test_what_needs_a_transaction_is_refused_without_one(sql, postgres, statement):
    config = {"database": postgres.url, "execute": [statement, "select 1"], "transaction": False}
    failure = await sql.failure(config)
    assert failure.effect == "none" and "transaction blocks" in failure.message
