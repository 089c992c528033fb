"""Into PostgreSQL with `migrate`, and out of it with a backup."""

import asyncio

import pytest

from surefoot_executors import http
from surefoot_executors.kit import Kind, Settings, serving
from surefoot_server import storage
from surefoot_server.problems import Refused
from tests.cluster.conftest import KEY, TOKEN
from tests.service.rig import APPROVAL, EXECUTOR_TOKEN, Worker, service
from tests.services.databases import new_postgres
from tests.services.orchestrator import orchestrator, publish
from tests.upgrade import fixture

KEEPS = [
    {"id": "a", "transform": "${{ secrets.X }}"},
    APPROVAL,
    {"id": "b", "transform": "${{ nodes.a.output.length }}"},
]


async def test_what_release_0_1_stored_moves_in_and_goes_on(
    tmp_path, postgres, site, monkeypatch, capsys
):
    fixture.unpack(tmp_path, site, monkeypatch)
    await storage.migrate(tmp_path, None, postgres.url, False)
    on_postgres = {"database": postgres.url, "token": TOKEN}
    async with orchestrator(tmp_path, solo=True, **on_postgres) as server:
        await fixture.assert_shown_as_before(server.client, capsys)

    kinds = [http.KIND, Kind("write", Worker().run)]
    async with (
        serving(kinds, Settings(token=EXECUTOR_TOKEN)) as address,
        service(tmp_path, executors=(address,), **on_postgres) as server,
    ):
        await fixture.assert_all_go_on(server.client, site)


async def test_sealed_values_take_the_clusters_key_and_the_folder_is_closed(
    tmp_path, postgres, monkeypatch, shell
):
    monkeypatch.delenv("SUREFOOT_KEY")
    monkeypatch.setenv("SUREFOOT_SECRET_X", "a secret")
    async with orchestrator(tmp_path) as server:
        await publish(server.client, "it", *KEEPS)
        run = await server.client.run("it")
    monkeypatch.setenv("SUREFOOT_KEY", KEY)
    shell.env["SUREFOOT_KEY"] = KEY
    moved = await asyncio.to_thread(
        shell.json, "migrate", "--data", tmp_path, "--database", postgres.url
    )
    assert moved["runs"] == 1
    with pytest.raises(Refused, match="has been moved"):
        async with orchestrator(tmp_path):
            pass
    async with orchestrator(tmp_path, database=postgres.url, token=TOKEN) as server:
        await server.client.approve(run.id, "ask")
        assert (await server.client.wait(run.id)).output == len("a secret")


async def test_a_database_that_is_not_empty_is_refused_and_the_folder_stays(tmp_path, postgres):
    for settings in ({}, {"database": postgres.url, "token": TOKEN}):
        async with orchestrator(tmp_path, **settings) as server:
            await publish(server.client, "it", APPROVAL)
    with pytest.raises(Refused, match="already has flows"):
        await storage.migrate(tmp_path, None, postgres.url, False)
    async with orchestrator(tmp_path) as server:
        assert (await server.client.get_flow("it")).version == 1


@pytest.mark.parametrize("how", ["backup", "copy"])
async def test_a_restored_database_holds_its_unfinished_runs(tmp_path, postgres, monkeypatch, how):
    monkeypatch.setenv("SUREFOOT_SECRET_X", "a secret")
    async with orchestrator(tmp_path, database=postgres.url, token=TOKEN) as server:
        await publish(server.client, "it", *KEEPS)
        run = await server.client.run("it", {"odd": "\0\ufdd0"}, request_id="\0")
        await server.client.backup(tmp_path / "surefoot.db")
    other = new_postgres()
    if how == "backup":
        url = other.url
        await storage.migrate(tmp_path, None, url, False)
    else:
        name = postgres.url.rpartition("/")[2]
        other.run(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        url = f"{postgres.url}_copy"
    async with orchestrator(tmp_path, database=url, token=TOKEN) as server:
        held = await server.client.start("it", {"odd": "\0\ufdd0"}, request_id="\0")
        assert (held.id, held.waits[0].reason) == (run.id, "backup")
        await server.client.resume(run.id)
        await server.client.approve(run.id, "ask")
        assert (await server.client.wait(run.id)).output == len("a secret")
