"""Several executors, and more work than they can take."""

import asyncio
import socket

import aiohttp

from surefoot import LimitReached
from surefoot_server.dispatch import discovery
from surefoot_server.engine import MOST_WALKS
from tests.service.rig import ECHO, Authority, listed, loop, service, step, worker
from tests.services.orchestrator import publish
from tests.services.polling import eventually

WIDE = {"mode": "parallel", "at_once": 20}


async def is_up(client, *addresses):
    return {(it.address, it.status) for it in await listed(client.executors())} == {
        (address, "up") for address in addresses
    }


async def test_attempts_go_where_there_is_most_room_and_the_rest_queue(tmp_path):
    async with (
        worker(capacity=2) as small,
        worker(capacity=6) as large,
        service(tmp_path, small, large) as server,
    ):
        client = server.client
        await publish(client, "four", loop(4, step("a", gate="go"), **WIDE))
        await publish(client, "six", loop(6, step("a", gate="go"), **WIDE))
        runs = [await client.start("four")]
        await eventually(lambda: len(small.attempts + large.attempts) == 4)
        assert (len(small.attempts), len(large.attempts)) == (0, 4)

        runs.append(await client.start("six"))
        await eventually(lambda: len(small.attempts + large.attempts) == 8)
        busy = {it.address: (it.running, it.capacity) for it in await listed(client.executors())}
        assert busy == {small.address: (2, 2), large.address: (6, 6)}
        assert await client.queued() == {"write": 2}

        for it in (small, large):
            it.gates["go"].set()
        assert [(await client.wait(run.id)).status for run in runs] == ["success"] * 2


async def test_executors_join_and_leave_through_dns(tmp_path, monkeypatch):
    records, look_up = ["127.0.0.1"], socket.getaddrinfo

    def answer(host, *rest):
        hosts = records if host == "executors.test" else [host]
        return [found for each in hosts for found in look_up(each, *rest)]

    monkeypatch.setattr(socket, "getaddrinfo", answer)
    monkeypatch.setattr(discovery, "_LOOK_UP_EVERY", 0.02)
    authority = Authority(tmp_path / "tls")
    tls = authority.issue("executors.test")  # For the name, and for none of its addresses.
    async with worker(tls=tls) as old:
        port = old.address.rpartition(":")[2]
        name = f"executors.test:{port}"
        settings = {"executors": (name,), "executor_tls": authority.issue("orchestrator")}
        async with (
            worker(tls=tls, listen=f"[::1]:{port}") as new,
            service(tmp_path / "data", **settings) as server,
        ):
            client = server.client
            await publish(client, "held", step("a", gate="go"))
            await publish(client, "wide", loop(10, step("a"), **WIDE))
            held = await client.start("held")
            await eventually(lambda: old.attempts)

            records.append("::1")
            await eventually(lambda: is_up(client, f"{name}@127.0.0.1", f"{name}@::1"))
            await client.run("wide")
            assert len(old.attempts) > 1
            assert new.attempts

            async def is_leaving():
                return "draining" in [it.status for it in await listed(client.executors())]

            records.remove("127.0.0.1")
            await eventually(is_leaving)
            had = len(old.attempts)
            await client.run("wide")
            assert len(old.attempts) == had
            old.gates["go"].set()  # What it had in hand still counts.
            assert (await client.wait(held.id)).status == "success"
            await eventually(lambda: is_up(client, f"{name}@::1"))


async def test_a_large_run_does_not_starve_a_small_one(tmp_path):
    async with worker(capacity=1) as it, service(tmp_path, it) as server:
        client = server.client
        await publish(
            client, "large", loop(5, loop(20, step("a", gate="go"), id="in_", **WIDE), **WIDE)
        )
        await publish(client, "small", step("b"))

        async def has_queued(count):
            return await client.queued() == {"write": count}

        large = await client.start("large")
        await eventually(lambda: has_queued(99))
        await client.start("small")
        await eventually(lambda: has_queued(100))
        it.gates["go"].set()
        await client.wait(large.id)
        assert [attempt.path for attempt in it.attempts].index("b") <= 2


async def test_overload_is_refused_until_there_is_room_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_HOOK", "the-hooks-own")
    async with (
        worker(capacity=1) as it,
        service(tmp_path, it, max_queued=5, http="127.0.0.1:0") as server,
        aiohttp.ClientSession(f"http://{server.http_address}") as http,
    ):
        client = server.client
        await publish(
            client, "slow", step("a", gate="go"), triggers=[{"webhook": "h", "secret": "HOOK"}]
        )
        starts = (client.start("slow", request_id=str(n)) for n in range(MOST_WALKS + 100))
        answers = await asyncio.gather(*starts, return_exceptions=True)
        refusals = [each for each in answers if isinstance(each, LimitReached)]
        # The count of those that are queued can lag by a commit.
        assert 5 <= 100 - len(refusals) < 50
        assert refusals[0].problems[0].code == "overloaded"
        assert "the limit is 5" in str(refusals[0])

        async with http.post("/hooks/h", headers={"Authorization": "Bearer the-hooks-own"}) as hook:
            assert hook.status == 429
        accepted = next(n for n, answer in enumerate(answers) if answer not in refusals)
        assert (await client.start("slow", request_id=str(accepted))).id == answers[accepted].id

        async def has_room():
            try:
                return await client.start("quick")
            except LimitReached:
                return None

        await publish(client, "quick", ECHO)
        for run in await listed(client.runs(status="queued")):
            await client.cancel(run.id)
        await eventually(has_room)


async def test_runs_that_wait_for_a_missing_executor_count_as_queued(tmp_path):
    async with service(tmp_path, max_queued=3) as server:
        await publish(server.client, "nowhere", step("a"))

        async def is_refused():
            try:
                await server.client.start("nowhere")
            except LimitReached:
                return True

        await eventually(is_refused)
        assert (await server.client.queued())["write"] >= 3


async def test_an_executor_is_told_which_attempts_need_nobody_if_lost(tmp_path):
    steps = step("a"), step("b", "read"), step("c") | {"idempotent": True}
    async with worker() as executor, service(tmp_path, executor) as server:
        await publish(server.client, "three", *steps, step("d", "read") | {"recovery": "suspend"})
        await server.client.run("three")
    assert [attempt.idempotent for attempt in executor.attempts] == [False, True, True, False]
