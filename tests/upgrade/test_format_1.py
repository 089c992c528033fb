"""What release 0.1.0 stored opens whole, and its unfinished runs go on."""

import sqlite3
from contextlib import closing

from tests.service.rig import service, worker
from tests.services.orchestrator import orchestrator
from tests.services.web import site  # noqa: F401
from tests.upgrade import fixture
from tests.upgrade.record import TOKEN


async def test_every_run_is_shown_as_before(tmp_path, site, monkeypatch, capsys):  # noqa: F811
    fixture.unpack(tmp_path, site, monkeypatch)
    async with orchestrator(tmp_path, solo=True) as server:
        await fixture.assert_shown_as_before(server.client, capsys, but=["posting"])
        listed = {run.id async for run in server.client.runs(to_reconcile=True)}
        assert listed == {fixture.RUNS[name] for name in ("unknown", "first claimed", "posting")}
    assert site.requests == []


async def test_no_secret_stays_in_clear(tmp_path, site, monkeypatch):  # noqa: F811
    fixture.unpack(tmp_path, site, monkeypatch)
    assert TOKEN.encode() in (tmp_path / "surefoot.db").read_bytes()
    async with orchestrator(tmp_path, solo=True):
        assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.glob("surefoot*"))


async def test_every_unfinished_run_goes_on_with_the_same_keys(tmp_path, site, monkeypatch):  # noqa: F811
    fixture.unpack(tmp_path, site, monkeypatch)
    async with worker() as plugin, service(tmp_path, plugin, local_executors=True) as server:
        await fixture.assert_all_go_on(server.client, site)
        again = await server.client.start("ended", {"n": 1}, request_id="ended")
        assert again.id == fixture.RUNS["ended"]


async def test_a_row_that_was_damaged_fails_only_its_run(tmp_path, site, monkeypatch):  # noqa: F811
    fixture.unpack(tmp_path, site, monkeypatch)
    damaged = fixture.RUNS["approval"]
    with closing(sqlite3.connect(tmp_path / "surefoot.db")) as database, database:
        database.execute("UPDATE runs SET state = '{' WHERE id = ?", [damaged])
    async with orchestrator(tmp_path, solo=True) as server:
        assert (await server.client.get_run(damaged)).error.code == "damaged_record"
        assert (await server.client.get_run(fixture.RUNS["subflow"])).status == "waiting"
