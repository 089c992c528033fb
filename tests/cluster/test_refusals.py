"""A node that cannot start says why, and never shows the password."""

import sys
from functools import partial

import pytest

import surefoot_server.store
from surefoot_server.problems import Refused
from tests.cluster.conftest import TOKEN
from tests.services.orchestrator import orchestrator
from tests.services.ports import closed_port  # noqa: F401

PASSWORD = "hunter2"


async def refusal(tmp_path, url, **settings):
    with pytest.raises(Refused) as refused:
        async with orchestrator(tmp_path, **{"database": url, "token": TOKEN, **settings}):
            pass
    assert PASSWORD not in repr(refused.value.problems)
    return str(refused.value)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://u:{password}@127.0.0.1/d", "not a PostgreSQL URL"),
        ("postgresql://u:{password}%zz@127.0.0.1/d", "not a PostgreSQL URL"),
        ("postgresql://u:a@{password}@127.0.0.1/d", "not a PostgreSQL URL"),
        ("postgresql://u:{password}/a@127.0.0.1/d", "not a PostgreSQL URL"),
        ("postgresql://u:1/{password}@127.0.0.1/d", "not a PostgreSQL URL"),
        ("postgresql://u:{password}@127.0.0.1:{closed}/d", "Connection refused"),
        ("postgresql://surefoot:{password}@127.0.0.1:{port}/d", "password authentication failed"),
        ("{url}_absent", "does not exist"),
        ("{url}?options=-cdefault_transaction_read_only%3Don", "read-only replica"),
    ],
)
async def test_a_url_that_cannot_be_used(tmp_path, postgres, closed_port, url, cause):  # noqa: F811
    url = url.format(password=PASSWORD, closed=closed_port, port=postgres.port, url=postgres.url)
    assert cause in await refusal(tmp_path, url)


async def test_another_key_and_a_newer_format(tmp_path, postgres, monkeypatch):
    async with orchestrator(tmp_path, database=postgres.url, token=TOKEN):
        pass
    monkeypatch.setenv("SUREFOOT_KEY", "another key, which is long enough too")
    assert "SUREFOOT_KEY is not the key" in await refusal(tmp_path, postgres.url)
    postgres.run("UPDATE surefoot.settings SET value = '99' WHERE name = 'format'")
    assert "has format 99" in await refusal(tmp_path, postgres.url)


async def test_a_node_with_another_token_says_so(tmp_path, postgres, caplog):
    node = partial(orchestrator, tmp_path, database=postgres.url)
    async with node(token=TOKEN) as first, node(token=TOKEN):
        assert "SUREFOOT_TOKEN" not in caplog.text
        async with node(token="another"):
            (warning,) = [it for it in caplog.records if "SUREFOOT_TOKEN" in it.message]
            assert first.address in warning.nodes
            assert TOKEN not in str(postgres.run("SELECT * FROM surefoot.nodes"))


async def test_what_a_cluster_needs(tmp_path, postgres, monkeypatch):
    assert "needs SUREFOOT_TOKEN" in await refusal(tmp_path, postgres.url, token=None)
    assert "no local executors" in await refusal(tmp_path, postgres.url, local_executors=True)
    monkeypatch.delenv("SUREFOOT_KEY")
    assert "needs SUREFOOT_KEY" in await refusal(tmp_path, postgres.url)
    monkeypatch.delattr(surefoot_server.store, "postgres")
    monkeypatch.setitem(sys.modules, "surefoot_server.store.postgres", None)
    assert "`postgres` extra" in await refusal(tmp_path, postgres.url)
    assert list(tmp_path.iterdir()) == []
