"""Parameters, rows and counts, on every database."""

import pytest

INSERT = "insert into t values (:id, :name)"


def series(db, count):
    return {
        "sqlite": "with recursive s(n) as (select 1 union all select n + 1 from s"
        f" where n < {count}) select n, printf('%0200d', n) as pad from s",
        "postgresql": f"select n, lpad(n::text, 200) as pad from generate_series(1, {count}) n",
        "mariadb": f"select seq as n, lpad(seq, 200, '0') as pad from seq_1_to_{count}",
    }[db.kind]


async def test_a_query(sql, db):
    config = {"database": db.url, "query": "-- note\nselect name, id from t where id >= :id;"}
    assert await sql.output(config, {"id": 1}) == {
        "rows": [{"name": "one", "id": 1}],
        "columns": ["name", "id"],
        "row_count": 1,
    }
    assert await sql.output(config, {"id": 2}) == {
        "rows": [],
        "columns": ["name", "id"],
        "row_count": 0,
    }


@pytest.mark.parametrize("text", ["'); drop table t; --", "\\' %s %(0)s :id ?1 $1 𝄞"])
async def test_a_value_stays_a_value(sql, db, text):
    await sql.output({"database": db.url, "execute": INSERT}, {"id": 2, "name": text})
    assert db.run("select name from t where id = 2") == [(text,)]


async def test_colons_in_literals_and_comments_are_left_alone(sql, db):
    query = """select 'it''s :a 5%' as "b :c", /* :d ' */ :n * :n % 7 as n -- :e"""
    output = await sql.output({"database": db.url, "query": query}, {"n": 200})
    assert output["rows"] == [{"b :c": "it's :a 5%", "n": 2}]


async def test_postgres_quoting_and_casts(sql, postgres):
    query = r"""select :n::int as a, $$:x'$$ as b, $q$ $$ :x $q$ as c, E'\' :x' as d, '\' as e,
        /* /* */ :x */ (array[1, 2, 3])[2:n] as f from (select 3 as n) s"""
    output = await sql.output({"database": postgres.url, "query": query}, {"n": "7"})
    assert output["rows"] == [
        {"a": 7, "b": ":x'", "c": " $$ :x ", "d": "' :x", "e": "\\", "f": [2, 3]}
    ]


async def test_mysql_quoting_and_assignment(sql, mariadb):
    query = "select 'a\\' :x' as `:y`, @v := :n as v # :z"
    output = await sql.output({"database": mariadb.url, "query": query}, {"n": 7})
    assert output["rows"] == [{":y": "a' :x", "v": 7}]


async def test_bytes_lists_and_large_integers_as_parameters(sql, db):
    inputs = {"b": {"base64": "AP8="}, "j": [1, {"a": None}], "n": 2**53 + 1, "z": None}
    query = "select :b as b, :j as j, :n as n, :z as z"
    output = await sql.output({"database": db.url, "query": query}, inputs)
    assert output["rows"] == [inputs | {"j": '[1,{"a":null}]'}]


async def test_each_runs_every_statement_per_item(sql, db):
    statements = [f"{INSERT} returning id", "update t set name = name where id = :old"]
    items = [{"id": 2, "name": "two"}, {"id": 3, "name": "three"}]
    config = {"database": db.url, "execute": statements, "each": items}
    output = await sql.output(config, {"old": 1, "id": 9})
    assert output == {"rows": [{"id": 2}, {"id": 3}], "columns": ["id"], "row_count": 4}
    assert (await sql.output(config | {"each": []}))["row_count"] == 0
    assert db.run("select count(*) from t") == [(3,)]


async def test_a_missing_parameter_is_found_before_anything_runs(sql, db):
    items = [{"id": 2, "name": None}, {"id": 3}]
    failure = await sql.failure({"database": db.url, "execute": INSERT, "each": items})
    assert failure.verdict == ("missing_input", "none", "final")
    assert failure.details == {"input": "name", "item": 1}
    assert "item 1" in failure.message


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("select id, name as id from t", "columns are named 'id'"),
        ("select * from absent", "absent"),
        ("selec 1", "syntax"),
        ("select * from t where id in (0, :ids)", ":ids is a list"),
        ("select * from t order by :ids desc", "ORDER BY would not sort"),
        (" -- nothing", "empty"),
    ],
)
async def test_a_wrong_statement(sql, db, statement, cause):
    for key in ("query", "execute"):
        failure = await sql.failure({"database": db.url, key: statement}, {"ids": [1]})
        assert failure.verdict == ("sql_failed", "none", "final")
        assert cause in failure.message


async def test_a_row_that_json_cannot_hold_rolls_back(sql, postgres):
    postgres.run("create table f (x float)")
    statement = "insert into f values ('NaN') returning x"
    failure = await sql.failure({"database": postgres.url, "execute": statement})
    assert failure.verdict == ("invalid_output", "none", "final")
    assert postgres.run("select * from f") == []


async def test_a_large_result_comes_in_pages(sql, db):
    output = await sql.output({"database": db.url, "query": series(db, 50_000)})
    assert output == {"columns": ["n", "pad"], "row_count": 50_000}
    assert [row["n"] async for page in sql.pages() for row in page] == list(range(1, 50_001))


async def test_rows_are_read_as_they_come(sql, db):
    """Its columns are refused at once, which they would not be if all rows were read first."""
    query = series(db, 10**12).replace(" as pad", " as n")
    if db.kind == "postgresql":  # In FROM, the server itself would make the whole series first.
        query = f"select generate_series(1, {10**12}) as n, 1 as n"
    failure = await sql.failure({"database": db.url, "query": query}, timeout=10)
    assert "columns are named 'n'" in failure.message
