"""`row_count` is the rows that were written. Each case starts from the one row (1, 'one')."""

BOTH = "into t values (1, 'uno'), (2, 'two')"
EVERYWHERE = {
    "insert into t values (2, 'two'), (3, 'three')": 2,
    "insert into t select id + 1, 'two' from t": 1,
    "insert into t values (2, 'two') returning id": 1,
    "update t set name = 'uno'": 1,
    "update t set name = name": 1,
    "update t set name = 'uno' where id = 9": 0,
    "delete from t": 1,
    "delete from t returning id": 1,
    "select * from t": 0,
    "with x as (select 1) select * from x": 0,
    "create table a as select * from t": 1,
    "create table if not exists t as select 1 as id where false": 0,
    "create index i on t (id, name)": 0,
    "alter table t add column c int default 1": 0,
    ("insert into t values (2, 'two')", "create table a (x int)", "delete from t"): 3,
    ("savepoint s", "delete from t", "rollback to s", "update t set name = 'uno'"): 1,
}
ON_CONFLICT = {
    f"insert {BOTH} on conflict do nothing": 1,
    f"insert {BOTH} on conflict (id) do update set name = excluded.name": 2,
    f"insert {BOTH} on conflict (id) do update set name = 'x' where false": 1,
    "with x as (select 2 as n) insert into t select n, 'two' from x": 1,
}
DUPLICATE = "on duplicate key update"
CASES = {
    "sqlite": ON_CONFLICT
    | {
        f"replace {BOTH}": 2,
        f"insert or ignore {BOTH}": 1,
        (
            "create view v as select * from t",
            "create trigger g instead of delete on v begin delete from t; end",
            "delete from v",
        ): 1,
        (
            "create table a (x)",
            "create trigger g after delete on t begin insert into a values (1), (2); end",
            "delete from t",
        ): 1,
        ("create table a (id references t on delete cascade)", "drop table t"): 0,
    },
    "postgresql": ON_CONFLICT
    | {
        "with x as (delete from t) select 1": 1,
        "with x as (delete from t returning *) select * from x where false": 1,
        "with x as (delete from t returning *) insert into t select 2, 'two' from x": 2,
        "with recursive x as (update t set id = 5), y (n) as (select 1) select * from y": 1,
        "select * into a from t": 1,
        "merge into t using (values (1), (2)) s (n) on id = n when matched then delete"
        " when not matched then insert values (n)": 2,
        "explain delete from t": 0,
        "explain analyze delete from t": None,
        "do $$ begin delete from t; end $$": None,
    },
    "mariadb": {
        f"insert into t values (1, 'uno') {DUPLICATE} id = id": 0,
        f"insert into t values (2, 'two') {DUPLICATE} id = id": 1,
        f"insert into t values (1, 'uno') {DUPLICATE} name = 'uno'": 1,
        f"insert {BOTH} {DUPLICATE} id = id": 1,
        f"insert {BOTH} {DUPLICATE} name = values(name)": 2,
        f"insert ignore {BOTH} {DUPLICATE} name = values(name)": 2,
        f"insert into t select 1, 'uno' {DUPLICATE} name = 'uno'": 1,
        f"insert into t select 1, 'uno' {DUPLICATE} id = id": 0,
        f"insert into t values (1, 'uno') {DUPLICATE} id = id returning id": None,
        "insert ignore into t values (1, 'uno')": 0,
        "insert ignore into t values (1, 'uno') returning id": 0,
        f"insert ignore {BOTH}": 1,
        "replace into t values (1, 'uno')": 1,
        f"replace {BOTH}": 2,
        "set statement sql_mode = '' for delete from t": 1,
        ("insert into t values (2, 'two')", "update ignore t set id = 1 where id = 2"): 1,
        ("create procedure p() delete from t", "call p()"): None,
    },
}


async def test_row_count(sql, db):
    cases, counts = EVERYWHERE | CASES[db.kind], {}
    for statements in cases:
        execute = statements if isinstance(statements, str) else list(statements)
        counts[statements] = (await sql.output({"database": db.url, "execute": execute}))[
            "row_count"
        ]
        db.run(
            *("drop view if exists v", "drop table if exists a", "drop table if exists t"),
            "create table t (id integer primary key, name varchar(200) unique)",
            "insert into t values (1, 'one')",
        )
    assert counts == cases


async def test_counting_a_with_clause_leaves_its_rows_as_they_are(sql, postgres):
    postgres.run("create table t as select generate_series(1, 3) as id")
    statement = (
        "with x as (delete from t where id > :n returning id) select * from x order by 1 desc"
    )
    output = await sql.output({"database": postgres.url, "execute": statement}, {"n": 1})
    assert output == {"rows": [{"id": 3}, {"id": 2}], "columns": ["id"], "row_count": 2}
