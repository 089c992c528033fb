"""A flow reads a value of every column type, computes with it, and writes it back unchanged."""

import asyncio
from contextlib import closing

import pytest

from surefoot import exact_json
from tests.cli.shell import Shell
from tests.executors.sql.column_types import COLUMN_TYPES, POSTGRES_SETUP

AS_STORED = {"sqlite": "quote({})", "postgresql": "{}::text", "mariadb": "hex(concat({}))"}


@pytest.fixture
def columns(db):
    """By name. The table `given` has a row of their values and one of nulls. `copy` is empty."""
    columns = {f"c{index}": row for index, row in enumerate(COLUMN_TYPES[db.kind])}
    definitions = ", ".join(f"{name} {type}" for name, (type, *_) in columns.items())
    db.run(
        *(POSTGRES_SETUP if db.kind == "postgresql" else ()),
        *(f"create table {table} (id int, {definitions})" for table in ("given", "copy")),
        f"insert into given values (1, {', '.join(row[1] for row in columns.values())})",
        "insert into given (id) values (2)",
    )
    return columns


def stored(db, table, columns):
    texts = ", ".join(map(AS_STORED[db.kind].format, columns))
    rows = db.run(f"select {texts} from {table} order by id")
    labels = [f"{name} {type}" for name, (type, *_) in columns.items()]
    return {
        (n, label): it for n, row in enumerate(rows) for label, it in zip(labels, row, strict=True)
    }


def insert(columns):
    """Bound by itself, a string is read as JSON text, and a number is no JSON."""
    values = [
        f"to_jsonb(:{name})" if type == "jsonb" and json[0] not in "[{" else f":{name}"
        for name, (type, _, json, _) in columns.items()
    ]
    return f"insert into copy values (:id, {', '.join(values)})"


@pytest.mark.parametrize("key", ["query", "execute"])
async def test_the_executor_reads_and_writes_back(sql, db, columns, key):
    rows = (await sql.output({"database": db.url, key: "select * from given order by id"}))["rows"]
    read = [(row[0], exact_json.dumps(rows[0][name])) for name, row in columns.items()]
    assert read == [(type, json) for type, _, json, _ in columns.values()]
    assert rows[1] == {"id": 2} | dict.fromkeys(columns)
    await sql.output({"database": db.url, "execute": insert(columns), "each": rows})
    assert stored(db, "copy", columns) == stored(db, "given", columns)


async def test_a_flow_reads_computes_and_writes_back(db, columns, tmp_path):
    rows = "nodes.read.output.rows"
    each = f"${{{{ {rows}.map(row => ({{...row}})) }}}}"
    steps = [
        {"id": "read", "sql": {"database": db.url, "query": "select * from given order by id"}},
        {"id": "write", "sql": {"database": db.url, "execute": insert(columns), "each": each}},
    ]
    checks = {
        f"{name} {type}": f"${{{{ (v => {check})({rows}[0].{name}) }}}}"
        for name, (type, _, _, check) in columns.items()
    }
    with closing(Shell(tmp_path)) as shell:
        flow = shell.flow("types", *steps, output=checks)
        run = await asyncio.to_thread(shell.json, "run", flow)
    assert run["output"] == dict.fromkeys(checks, True)
    assert stored(db, "copy", columns) == stored(db, "given", columns)
