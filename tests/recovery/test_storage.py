"""A disk that is full, and a data folder that is in use, too new or damaged."""

import asyncio
import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from functools import partial

import pytest

from surefoot import LimitReached, SurefootError
from surefoot_server.problems import Refused
from tests.recovery.processes import server_process
from tests.recovery.puppet import step
from tests.recovery.runs import ending, server_with, start, step_of, step_reaches
from tests.services.orchestrator import orchestrator, publish
from tests.services.polling import eventually


class Disk:
    """A small file system, or where none can be mounted, a limit on the size of files."""

    def __init__(self, path):
        self.path = path
        path.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "none", path]
        self.mounted = os.geteuid() == 0 and not subprocess.run(mount).returncode

    def fill(self, pid):
        if self.mounted:
            with suppress(OSError):
                (self.path / "ballast").write_bytes(bytes(8 * 2**20))
        else:
            size = (self.path / "surefoot.db-wal").stat().st_size
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def make_room(self, pid):
        if self.mounted:
            (self.path / "ballast").unlink()
        else:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def close(self):
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.path], check=True)


@pytest.fixture
def disk(tmp_path):
    with closing(Disk(tmp_path / ".surefoot")) as disk:
        yield disk


async def listed(client):
    return [run.id async for run in client.runs(to_reconcile=True)]


def change(data, statement, *values):
    with closing(sqlite3.connect(data / "surefoot.db")) as database, database:
        database.execute(statement, values)


async def test_a_full_disk_stops_all_work_until_there_is_room(shell, disk, puppet):
    async with server_process(shell, executors=[puppet]) as server:
        client = server.client
        await publish(client, "other", step("refused", quick=True))
        await publish(client, "flow", step("charge"), step("ship", quick=True))
        run_id = (await client.start("flow", request_id="accepted")).id
        job = await puppet.next_job()

        disk.fill(server.process.pid)
        twice = [client.start("other", request_id="refused") for _ in range(2)]
        for refusal in await asyncio.gather(*twice, return_exceptions=True):
            assert isinstance(refusal, LimitReached) and "not accepted" in str(refusal)
            assert refusal.problems[0].code == "disk_full"
        await job.finish("paid")
        for _ in range(3):  # Each waits for another try at writing.
            with pytest.raises(LimitReached):
                await client.start("other")
        assert (await client.start("flow", request_id="accepted")).id == run_id
        assert puppet.began == ["charge"]

        disk.make_room(server.process.pid)
        assert (await client.wait(run_id)).status == "success"
        assert [run.id async for run in client.runs()] == [run_id]
        assert (await client.run("other", request_id="refused")).status == "success"
        assert puppet.began == ["charge", "ship", "refused"]


async def test_an_outcome_that_could_not_be_written_is_collected_again(shell, disk, puppet):
    async with server_process(shell, executors=[puppet]) as server:
        run_id = await start(server.client, step("charge"))
        job = await puppet.next_job()
        disk.fill(server.process.pid)
        await job.finish("paid")
        heard = set()

        async def heartbeats_have_passed():
            heard.add((await anext(server.client.executors())).last_heard)
            return len(heard) > 1

        await eventually(heartbeats_have_passed)
        server.process.send_signal(signal.SIGSTOP)
        disk.make_room(server.process.pid)
        await server.crash()
        assert (await server.client.wait(run_id)).output == "paid"
        assert puppet.began == ["charge"]


async def test_a_server_that_cannot_write_says_so_at_its_start(shell, disk, puppet):
    if not disk.mounted:
        pytest.skip("only root can mount a file system")
    async with server_process(shell, executors=[puppet]) as server:
        await start(server.client, step("charge"))
        await puppet.next_job()
    disk.fill(None)
    for token in (None, "given"):
        with pytest.raises(Refused, match=r"No space left|disk is full"):
            async with server_with(disk.path, token=token):
                pass


async def test_a_second_orchestrator_is_refused_and_harms_nothing(tmp_path, puppet):
    async with server_with(tmp_path, puppet) as server:
        run_id = await start(server.client, step("charge"))
        job = await puppet.next_job()
        with pytest.raises(Refused, match="another orchestrator owns"):
            async with server_with(tmp_path, puppet):
                pass
        await job.finish()
        assert (await server.client.wait(run_id)).status == "success"


async def test_a_newer_database_is_refused_and_left_alone(tmp_path):
    async with server_with(tmp_path):
        pass
    change(tmp_path, "PRAGMA user_version = 999")
    before = (tmp_path / "surefoot.db").read_bytes()
    with pytest.raises(Refused, match="has format 999"):
        async with server_with(tmp_path):
            pass
    assert (tmp_path / "surefoot.db").read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE runs SET state = '{' WHERE id = ?",
        "UPDATE steps SET state = '[]' WHERE root = ? AND path = 'first'",
        "UPDATE steps SET output = x'ff' WHERE root = ? AND path = 'first'",
        "UPDATE steps SET state = CAST(x'ff' AS TEXT) WHERE root = ? AND path = 'first'",
        "UPDATE runs SET state = CAST(x'ff' AS TEXT) WHERE id = ?",
        "DELETE FROM arguments WHERE run = ?",
    ],
)
async def test_a_damaged_row_fails_only_its_own_run(tmp_path, puppet, damage):
    steps = step("first", quick=True), step("second"), step("third", quick=True)
    async with server_with(tmp_path, puppet) as server:
        damaged, whole = [await start(server.client, *steps) for _ in range(2)]
        jobs = {job.attempt.run_id: job for job in [await puppet.next_job() for _ in range(2)]}
        await step_reaches(server.client, whole, "second", "running")
    change(tmp_path, damage, damaged)

    async with server_with(tmp_path, puppet) as server:
        client = server.client
        await jobs[whole].finish()
        assert (await client.wait(whole)).status == "success"
        run = await client.wait(damaged)
        assert (run.status, run.error.code) == ("failed", "damaged_record")
        assert len([run async for run in client.runs()]) == 2
        # Its attempt in flight is neither repeated nor hidden.
        assert sorted(puppet.began) == ["first", "first", "second", "second", "third"]
        assert (await eventually(partial(listed, client))) == [damaged]
        assert (await step_of(client, damaged, "second")).undecided
        await client.reconcile(damaged, "second", "failed", attempt=1)
        assert (await ending(client, damaged)).undecided == 0


@pytest.mark.parametrize("table, row", [("steps", "NEW.path = 'b'"), ("runs", "NEW.flow = 'bad'")])
async def test_a_record_that_cannot_be_stored_fails_only_its_run(tmp_path, table, row):
    async with orchestrator(tmp_path) as server:
        client = server.client
        steps = {"id": "a", "approval": {"message": "Go?"}}, {"id": "b", "transform": 1}
        await publish(client, "bad", *steps)
        await publish(client, "good", {"id": "c", "transform": 2})
        bad = await client.run("bad")
        refuse = f"{row} AND NEW.state NOT LIKE '%internal_error%' BEGIN SELECT raise(ABORT, 'no')"
        change(tmp_path, f"CREATE TRIGGER refuse BEFORE INSERT ON {table} WHEN {refuse}; END")
        with suppress(SurefootError):
            await client.approve(bad.id, "a")
        async for update in client.watch(bad.id):
            bad = update.run or bad
        assert (bad.status, bad.error.code) == ("failed", "internal_error")
        assert (await client.wait(bad.id)).status == "failed"
        assert (await client.run("good")).output == 2
