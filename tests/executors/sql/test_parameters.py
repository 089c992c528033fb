"""A parameter gives what the literal would give in its place."""

import pytest

from surefoot.exact_json import dumps, number

LONG = number("0.123456789012345678901234567890")


async def values(sql, db, query, **inputs):
    """The first column."""
    output = await sql.output({"database": db.url, "query": query}, inputs)
    return [row[output["columns"][0]] for row in output["rows"]]


@pytest.mark.parametrize(
    ("condition", "ids", "expected"),
    [
        ("id in (:ids)", [1, 3, 9], [1, 3]),
        ("id in :ids", [2], [2]),
        ("id not in (:ids)", [1, 3], [2]),
        ("id in (:ids)", [], []),
        ("id not in (:ids)", [], [1, 2, 3]),
        ("id in (:ids)", [1.5, 2, None], [2]),
        ("id in (:ids)", ["1", "2"], [1, 2]),
        ("id in (:ids)", 2, [2]),
        ("id in (:ids)", list(range(2, 20_000)), [2, 3]),
        ("name in (:ids)", ["one", "a'\\\",b"], [1]),
        ("name in (:ids)", [], []),
        ("(:ids is null or id in (:ids))", None, [1, 2, 3]),
        ("(:ids is null or id in (:ids))", [2], [2]),
        ("(:ids is null or name = :ids)", "two", [2]),
        ("(:ids is null or name = :ids)", None, [1, 2, 3]),
        ("(id = :ids or :ids is null)", "2", [2]),
        ("id = coalesce(:ids, id)", None, [1, 2, 3]),
        ("id -:ids = 3", -1, [2]),
    ],
    ids=lambda value: str(value)[:32],
)
async def test_lists_and_optional_parameters(sql, db, condition, ids, expected):
    db.run("insert into t values (2, 'two'), (3, 'three')")
    query = f"select id from t where {condition} order by id"
    assert await values(sql, db, query, ids=ids) == expected


async def test_a_list_of_objects_after_in_is_refused(sql, db):
    config = {"database": db.url, "query": "select id from t where id in (:ids)"}
    assert "lists or objects" in (await sql.failure(config, {"ids": [{"id": 1}]})).message


async def test_arithmetic_on_decimals_is_exact(sql, server):
    query = "select round(cast(10 as decimal(9)) * :rate)"
    assert await values(sql, server, query, rate=0.25) == [3]
    server.run("create table a (b decimal(30, 2))", "insert into a values (12345678901234567.89)")
    await sql.output({"database": server.url, "execute": "update a set b = b + :x"}, {"x": 0.01})
    assert dumps(await values(sql, server, "select b from a")) == "[12345678901234567.90]"


@pytest.mark.parametrize("value", [number("10.50"), LONG, 10**30, 0.1 + 0.2])
async def test_a_number_keeps_its_digits_in_a_text_column(sql, db, value):
    statements = ["insert into t (name, id) values (:v, 2)", "update t set name = :v where id = 2"]
    await sql.output({"database": db.url, "execute": statements}, {"v": value})
    assert db.run("select name from t where id = 2") == [(dumps(value),)]


@pytest.mark.parametrize("value", [LONG, 10**30])
async def test_sqlite_rounds_a_number_only_where_it_is_told_to(sql, sqlite, value):
    sqlite.run("create table a (n numeric, r real)")
    config = {"database": sqlite.url, "execute": "insert into a (n) values (:v)"}
    assert "more digits" in (await sql.failure(config, {"v": value})).message
    statement = "insert into a values (cast(:v as real), :v)"
    await sql.output(config | {"execute": statement}, {"v": value})
    assert sqlite.run("select * from a") == [(float(value), float(value))]


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("2 = any(:v)", [1, 2], True),
        ("'b' <> all(:v)", ["a"], True),
        ("array['a'] && :v", ["a", "b"], True),
        ("array(select unnest(:v::int[]) * 2)", [1, 2], [2, 4]),
        ("jsonb_array_length(:v)", [1, [2]], 2),
        ("(select sum(value::int) from json_array_elements_text(:v))", [1, 2], 3),
        ("""jsonb '{"a": 1}' ?| :v""", ["a"], True),
        (":v::jsonb", '{"a": 1}', {"a": 1}),
        ("concat('a', :v)", "b", "ab"),
        ("jsonb_build_object(:v, :v)", "a", {"a": "a"}),
        ("jsonb_build_object('a', :v)", [1], {"a": [1]}),
        ("to_jsonb(:v)", "1", "1"),
        ("to_jsonb(:v)", {"a": [1]}, {"a": [1]}),
        ("interval :v", "1 day", "P1D"),
        (":v * interval '1 hour'", 1.5, "PT1H30M"),
        ("date '2030-01-02' + :v", 1, "2030-01-03"),
        ("round(:v, 1)", 0.25, 0.3),
        ("not :v", False, True),
        ("n + :v from generate_series(1, 1) n group by n + :v", 1, 2),
        ("timestamptz '2030-07-01 01:00Z' > :v", "2030-07-01T02:00:00+02:00", True),
    ],
)
async def test_postgres_infers_a_type(sql, postgres, expression, value, expected):
    assert await values(sql, postgres, f"select {expression}", v=value) == [expected]


async def test_mysql_bits_are_numbers_however_they_are_selected(sql, mariadb):
    mariadb.run("create table a (b bit(8))", "insert into a values (49)")
    for query in ("b", "max(b)", "coalesce(b, b)", "b from a union select b", "distinct b"):
        assert await values(sql, mariadb, f"select {query} from a") == [49], query
    for query in ("select b from a group by b", "select * from (select max(b) from a) s"):
        assert await values(sql, mariadb, query) == [49], query


@pytest.mark.parametrize("time", ["2030-07-01T00:00:00.000Z", "2030-07-01T02:00:00+02:00"])
@pytest.mark.parametrize("mode", ["", "strict_all_tables"])
async def test_mysql_takes_a_time_with_a_zone(sql, mariadb, time, mode):
    mariadb.run("create table a (note text, at datetime, other text, key (at))")
    statements = [
        f"set time_zone = '+09:00', sql_mode = '{mode}'",
        "insert into a values (:t, :t, :t)",
    ]
    config = {"database": mariadb.url, "execute": statements, "each": [{"t": time}] * 2}
    assert (await sql.output(config))["row_count"] == 2
    assert mariadb.run("select note, concat(at), other from a") == 2 * [
        (time, "2030-07-01 09:00:00", time)
    ]
    for condition, count in {
        "at = :t": 2,
        "at > :t": 0,
        "at >= :t": 2,
        "at between :t and :t": 2,
        "at in (:list)": 2,
        "note = :t": 2,
        "note >= :t": 2,
        "note > :t": 0,
        "timestampdiff(second, at, :t) = 0": 2,
    }.items():
        query = [statements[0], f"select count(*) as n from a where {condition}"]
        config = {"database": mariadb.url, "execute": query}
        output = await sql.output(config, {"t": time, "list": [time]})
        assert output["rows"] == [{"n": count}], condition


async def test_mysql_takes_times_in_an_insert_that_ignores_duplicates(sql, mariadb):
    mariadb.run("create table a (note text, at datetime unique, to_ datetime, short char(20))")
    time = {"t": "2030-07-01T02:00:00+02:00"}
    statements = ["set time_zone = '+00:00'", "insert ignore into a values (:t, :t, :t, null)"]
    config = {"database": mariadb.url, "execute": statements}
    assert [(await sql.output(config, time))["row_count"] for _ in range(2)] == [1, 0]
    config = {"database": mariadb.url, "execute": "insert ignore into a (short) values (:t)"}
    assert "truncated" in (await sql.failure(config, time)).message
    assert mariadb.run("select note, concat(at), at = to_ from a") == [
        (time["t"], "2030-07-01 00:00:00", 1)
    ]


async def test_a_mysql_query_compares_with_a_time_in_another_zone(sql, mariadb):
    query = "select convert_tz('2030-07-01 01:00:00', '+00:00', @@time_zone) > :since"
    assert await values(sql, mariadb, query, since="2030-07-01T02:00:00+02:00") == [1]


async def test_a_value_stays_a_value_without_backslash_escapes(sql, mariadb):
    statements = ["set sql_mode = 'NO_BACKSLASH_ESCAPES'", r"select '\' as a, :v as b, ':v' as c"]
    output = await sql.output({"database": mariadb.url, "execute": statements}, {"v": "\\' or 1"})
    assert output["rows"] == [{"a": "\\", "b": "\\' or 1", "c": ":v"}]
