"""What a failure says about the transaction, beside what the database holds."""

import asyncio
import gc
import resource
import socket
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest

from surefoot.v1.executor_pb2 import DECLINED_NOT_STARTED
from surefoot_executors.sql import transaction
from tests.services.databases import PASSWORD
from tests.services.proxy import proxy_to

INSERT = "insert into t values (2, 'two')"
ENDLESS = {
    "sqlite": "with recursive s(n) as (select 1 union all select n from s) select count(*) from s",
    "postgresql": "select pg_sleep(600)",
    "mariadb": "select sleep(600)",
}
SLEEPERS = {
    "postgresql": "select 1 from pg_stat_activity where wait_event = 'PgSleep'",
    "mariadb": "select 1 from information_schema.processlist where state = 'User sleep'",
}

# With the byte that comes before it on the wire, or `SET AUTOCOMMIT` would match.
COMMIT = {"postgresql": b"\x0bCOMMIT", "mariadb": b"\x03COMMIT"}


def ids(db):
    return [id for (id,) in db.run("select id from t order by id")]


@pytest.fixture
async def proxy(server):
    async with proxy_to(server.port) as proxy:
        proxy.url = server.url_at(proxy.port)
        yield proxy


@pytest.mark.parametrize("last", [INSERT, "commit", "/* */ END", "select 1; commit"])
async def test_a_failure_rolls_everything_back(sql, db, last):
    failure = await sql.failure({"database": db.url, "execute": [INSERT, last, INSERT]})
    assert failure.verdict == ("sql_failed", "none", "final")
    assert ids(db) == [1]


async def test_savepoints_work(sql, db):
    statements = ["savepoint a", INSERT, "rollback to a", "insert into t values (3, 'three')"]
    await sql.output({"database": db.url, "execute": statements})
    assert ids(db) == [1, 3]


async def test_ddl_is_undone_except_in_mysql(sql, db):
    statements = [INSERT, "create table more (x int)", INSERT]
    failure = await sql.failure({"database": db.url, "execute": statements})
    expected = ("possible", [1, 2]) if db.kind == "mariadb" else ("none", [1])
    assert (failure.effect, ids(db)) == expected


async def test_a_mysql_table_without_transactions(sql, mariadb):
    mariadb.run("create table t (id int primary key, name text) engine = MyISAM")
    failure = await sql.failure({"database": mariadb.url, "execute": [INSERT, INSERT]})
    assert (failure.effect, ids(mariadb)) == ("possible", [2])
    async with proxy_to(mariadb.port) as proxy:
        proxy.cut_after(b"delete from")
        config = {"database": mariadb.url_at(proxy.port), "execute": "delete from t"}
        assert ((await sql.failure(config)).effect, ids(mariadb)) == ("unknown", [])


@pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)
async def test_a_refused_commit_had_no_effect(sql, db):
    db.run("create table child (id int references t deferrable initially deferred)")
    statements = [INSERT, "insert into child values (9)"]
    failure = await sql.failure({"database": db.url, "execute": statements})
    assert (failure.verdict, ids(db)) == (("sql_failed", "none", "final"), [1])


async def test_a_break_before_the_commit_had_no_effect(sql, server, proxy):
    proxy.cut_after(INSERT.encode())
    failure = await sql.failure({"database": proxy.url, "execute": INSERT})
    assert failure.verdict == ("sql_failed", "none", "retryable")
    assert (ids(server), proxy.sent.count(INSERT.encode())) == ([1], 1)


@pytest.mark.parametrize(("cut", "kept"), [("cut_before", [1]), ("cut_after", [1, 2])])
async def test_a_break_in_the_commit_is_unknown(sql, server, proxy, cut, kept):
    getattr(proxy, cut)(COMMIT[server.kind])
    failure = await sql.failure({"database": proxy.url, "execute": INSERT})
    assert failure.verdict == ("sql_failed", "unknown", "retryable")
    assert (ids(server), proxy.sent.count(INSERT.encode())) == (kept, 1)


@pytest.mark.parametrize("effect", ["none", "unknown"])
async def test_a_silent_server_does_not_hold_up_a_stop(sql, server, proxy, monkeypatch, effect):
    monkeypatch.setattr(transaction, "STOP_SECONDS", 0.2)
    proxy.stall_after(INSERT.encode() if effect == "none" else COMMIT[server.kind])
    attempt = asyncio.create_task(sql.failure({"database": proxy.url, "execute": INSERT}))
    await proxy.tripped.wait()
    await sql.cancel()
    assert (await attempt).verdict == ("cancelled", effect, "final")
    assert ids(server) == ([1] if effect == "none" else [1, 2])


async def test_a_stop_after_the_commit_gives_the_success(sql, server, proxy, monkeypatch):
    monkeypatch.setattr(transaction, "STOP_SECONDS", 0.2)
    proxy.stall_after(b"DISCARD ALL" if server.kind == "postgresql" else b"\x01\0\0\0\x1f")
    attempt = asyncio.create_task(sql.output({"database": proxy.url, "execute": INSERT}))
    await proxy.tripped.wait()
    await sql.cancel()
    assert (await attempt)["row_count"] == 1


async def test_a_stale_pooled_connection_is_replaced(sql, server, proxy):
    await sql.output({"database": proxy.url, "query": "select 1"})
    proxy.cut_all()
    await sql.output({"database": proxy.url, "execute": INSERT})
    assert (ids(server), proxy.connections) == ([1, 2], 2)


@pytest.mark.parametrize("key", ["query", "execute"])
async def test_a_timeout_cancels_the_statement(sql, db, key):
    work = ENDLESS[db.kind] if key == "query" else [INSERT, ENDLESS[db.kind]]
    failure = await sql.failure({"database": db.url, key: work}, timeout=0.3)
    assert failure.verdict == ("timeout", "none", "retryable")
    assert db.kind == "sqlite" or db.run(SLEEPERS[db.kind]) == []
    await sql.output({"database": db.url, "execute": INSERT})  # No row and no lock is left.


async def test_a_locked_sqlite_database_is_retryable(sql, sqlite, monkeypatch):
    monkeypatch.setattr("surefoot_executors.sql.sqlite.LOCK_WAIT_SECONDS", 0)
    with closing(sqlite.connect()) as holder:
        holder.execute("begin immediate")
        failure = await sql.failure({"database": sqlite.url, "execute": "create table t (x)"})
    assert failure.verdict == ("sql_failed", "none", "retryable")


async def test_the_loser_of_a_deadlock_is_retryable(sql, server):
    server.run(INSERT)
    lock = "select id from t where id = {} for update"
    waiting = {
        "postgresql": "select 1 from pg_locks where not granted",
        "mariadb": "select 1 from information_schema.processlist where info like 'select id%= 2 %'",
    }
    with closing(server.connect()) as other:
        cursor = other.cursor()
        cursor.execute("begin")
        # MariaDB ends the smaller transaction, and PostgreSQL the one that has waited longer.
        cursor.execute("insert into t values (3, 'three'), (4, 'four'), (5, 'five')")
        cursor.execute(lock.format(2))
        config = {"database": server.url, "execute": [lock.format(1), lock.format(2)]}
        attempt = asyncio.create_task(sql.failure(config))
        while not await asyncio.to_thread(server.run, waiting[server.kind]):
            assert not attempt.done()
        await asyncio.to_thread(cursor.execute, lock.format(1))
        assert (await attempt).verdict == ("sql_failed", "none", "retryable")


async def test_failing_to_connect(sql, server, closed_port):
    down = await sql.failure({"database": server.url_at(closed_port), "execute": INSERT})
    assert down.verdict == ("sql_failed", "none", "retryable")
    refused = await sql.failure({"database": server.url.replace("%2F", "x"), "execute": INSERT})
    assert refused.verdict == ("sql_failed", "none", "final")
    assert "refused" in down.message and "password" in refused.message
    assert PASSWORD[:6] not in down.message + refused.message


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hunter2.db", "must begin with"),
        ("oracle://me:hunter2@127.0.0.1/x", "must begin with"),
        ("sqlite://hunter2.db", "sqlite:///"),
        ("postgresql://me:hunter2/x@127.0.0.1/x", "percent-encoded"),
        ("mysql://localhost:1#hunter2@127.0.0.1/x", "percent-encoded"),
        ("postgresql://me:hunter2@127.0.0.1:1/x?colour=red", "colour"),
        ("mysql://me:hunter2@127.0.0.1:1/x?colour=red", "colour"),
    ],
)
async def test_a_bad_url_is_named_but_not_shown(sql, url, cause):
    failure = await sql.failure({"database": url, "query": "select 1"})
    assert failure.verdict == ("sql_failed", "none", "final")
    assert cause in failure.message and "hunter2" not in failure.message


@pytest.mark.parametrize(("name", "package"), [("postgres", "psycopg"), ("mysql", "pymysql")])
async def test_a_missing_driver_gives_the_install_command(sql, monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"surefoot_executors.sql.{name}", raising=False)
    failure = await sql.failure({"database": f"{name}://127.0.0.1:1/x", "query": "select 1"})
    assert "pip install" in failure.message and package in failure.message


@pytest.mark.parametrize(
    "statement",
    [
        "insert into {other}.kept values (2)",
        "insert into through_view values (2)",
        "insert into through_trigger values (2)",
        "do through_function()",
    ],
)
async def test_a_table_without_transactions_is_found_however_it_is_reached(sql, mariadb, statement):
    other = mariadb.url.rpartition("/")[2] + "_other"
    keep = f"insert into {other}.kept values (2)"
    mariadb.run(
        f"create database {other}",
        f"create table {other}.kept (id int) engine = MyISAM",
        f"create view through_view as select * from {other}.kept",
        "create table through_trigger (id int)",
        f"create trigger g after insert on through_trigger for each row {keep}",
        f"create function through_function() returns int begin {keep}; return 1; end",
    )
    statement = statement.format(other=other)
    async with proxy_to(mariadb.port) as proxy:
        proxy.cut_after(statement.encode())
        failure = await sql.failure({"database": mariadb.url_at(proxy.port), "execute": statement})
    assert (failure.effect, mariadb.run(f"select * from {other}.kept")) == ("unknown", [(2,)])


async def test_without_a_transaction_each_statement_commits(sql, db):
    tidy = "optimize table t" if db.kind == "mariadb" else "vacuum"
    config = {"database": db.url, "transaction": False}
    failure = await sql.failure(config | {"execute": [INSERT, INSERT]})
    assert (failure.effect, ids(db)) == ("possible", [1, 2])
    assert (await sql.failure(config | {"execute": INSERT})).effect == "none"
    assert (await sql.failure(config | {"execute": ["begin", INSERT]})).effect == "none"
    output = await sql.output(config | {"execute": ["delete from t where id = 1", tidy]})
    assert (output["row_count"], ids(db)) == (1, [2])


async def test_without_a_transaction_a_break_is_unknown(sql, server, proxy):
    proxy.cut_after(INSERT.encode())
    failure = await sql.failure({"database": proxy.url, "execute": INSERT, "transaction": False})
    assert failure.effect == "unknown"


@contextmanager
def descriptors_left(count):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    gc.collect()  # Or garbage could close a file meanwhile.
    with ExitStack() as stack:
        free = [stack.enter_context(socket.socket()).fileno() for _ in range(count + 1)]
    resource.setrlimit(resource.RLIMIT_NOFILE, (free[-1], limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("transaction", [True, False])
async def test_a_step_that_lacks_file_descriptors_is_declined(sql, db, transaction):
    config = {"database": db.url, "execute": INSERT, "transaction": transaction}
    for left in [0, 1] if db.kind == "sqlite" else [0]:  # SQLite needs one more for its journal.
        with descriptors_left(left):
            response = await sql.attempt(config)
        assert response.declined == DECLINED_NOT_STARTED
    assert (await sql.output(config))["row_count"] == 1
