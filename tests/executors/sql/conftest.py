import pytest

from surefoot_executors.sql import KIND
from tests.services.databases import (  # noqa: F401
    mariadb,
    mariadb_with_tls,
    postgres,
    postgres_with_tls,
    sqlite,
)
from tests.services.executor import executor_of
from tests.services.ports import closed_port  # noqa: F401


@pytest.fixture
async def sql():
    async with executor_of(KIND) as steps:
        yield steps


def with_table(request):
    database = request.getfixturevalue(request.param)
    database.run(
        "create table t (id integer primary key, name varchar(200) unique)",
        "insert into t values (1, 'one')",
    )
    return database


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def db(request):
    """Each database in turn, with a table `t` of one row."""
    return with_table(request)


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return with_table(request)
