import asyncio
import json
import os
import signal

import psutil
import pytest

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.script import KIND, pool
from surefoot_executors.script.worker import Worker
from tests.executors.kit.caller import calling, output
from tests.services.polling import eventually

PID = "import os\ndef main(pad=''): return os.getpid()"

# Prints its own pid, a child's and a daemon's. Then it exits, or holds the GIL for good.
FAMILY = """
import os, re, signal, subprocess
def main(exits=False):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    daemon = subprocess.check_output(
        "sleep 600 >/dev/null & echo $!", shell=True, start_new_session=True
    )
    print([os.getpid(), child.pid, int(daemon)])
    if exits:
        os._exit(1)
    re.match("(a+)+b", "a" * 100)
"""


def alive(pids):
    return list(filter(psutil.pid_exists, pids))


async def start_family(caller, **seconds):
    request = caller.request({"code": FAMILY}, **seconds)
    call = caller.execute(request)
    pids = json.loads(await caller.first_line(request))
    assert alive(pids) == pids
    return request, call, pids


async def test_a_worker_stays_warm_for_one_script_only(run):
    first, second, other = [output(await run(code)) for code in (PID, PID, f"{PID}\n")]
    assert first == second != other


async def test_slow_calls_each_get_a_worker(run, tmp_path):
    code = """
import os, time
def main(folder):
    open(f"{folder}/{os.getpid()}", "w").close()
    while len(os.listdir(folder)) < 8: time.sleep(0.01)
    return os.getpid()
"""
    responses = await asyncio.gather(*(run(code, folder=str(tmp_path)) for _ in range(8)))
    assert len(set(map(output, responses))) == 8


async def test_patient_calls_share_a_worker(run, monkeypatch):
    monkeypatch.setattr(pool, "PATIENCE_SECONDS", 60)
    responses = await asyncio.gather(*(run(PID) for _ in range(50)))
    assert len(set(map(output, responses))) == 1


async def test_idle_workers_retire(run, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    pid = output(await run(PID))
    await eventually(lambda: not alive([pid]), within=30)
    assert output(await run(PID)) != pid


async def test_the_least_recently_used_script_makes_room(run, monkeypatch):
    monkeypatch.setattr(pool, "WARM_SCRIPTS", 2)
    pids = [output(await run(PID + "\n" * n)) for n in range(3)]
    await eventually(lambda: alive(pids) == pids[1:], within=30)


@pytest.mark.parametrize("pad", ["", "x" * 10**6], ids=["small", "large"])
async def test_a_worker_that_died_while_idle_fails_nothing(run, pad, monkeypatch):
    worker = psutil.Process(output(await run(PID)))
    sent, real_call = asyncio.Event(), Worker.call
    monkeypatch.setattr(Worker, "call", lambda *arguments: sent.set() or real_call(*arguments))
    keeper = worker.parent()
    keeper.suspend()  # So that the executor learns of the death only after it has sent the call.
    try:
        worker.kill()
        call = run(PID, pad=pad)
        await sent.wait()
    finally:
        keeper.resume()
    assert output(await call) != worker.pid


async def test_a_worker_that_dies_in_a_call_is_not_called_again(run, tmp_path):
    code = """
import os
def main(file, dies):
    with open(file, "a") as calls: calls.write("x")
    if dies: os.kill(os.getpid(), 9)
"""
    calls = tmp_path / "calls"
    output(await run(code, file=str(calls), dies=False))  # Only a warm worker is ever replaced.
    failure = (await run(code, file=str(calls), dies=True)).failure
    assert (failure.code, failure.effect) == ("script_failed", pb.EFFECT_POSSIBLE)
    assert calls.read_text() == "xx"


async def test_a_cancel_is_reported_once_all_descendants_are_gone(caller):
    request, call, pids = await start_family(caller)
    await caller.cancel(request)
    failure = (await call).failure
    assert not alive(pids)
    assert (failure.code, failure.effect) == ("cancelled", pb.EFFECT_POSSIBLE)


async def test_a_worker_that_exits_takes_its_descendants_along(run):
    response = await run(FAMILY, exits=True)
    assert response.failure.code == "script_failed"
    assert not alive(json.loads(response.log[0].text))


@pytest.mark.parametrize("ending", ["killed", "orphaned"])
async def test_descendants_end_with_the_executor(start_executor, ending):
    process, address = start_executor("-m", "surefoot_executors", "script", "--supervised")
    async with calling(address) as caller:
        _, _call, pids = await start_family(caller)
        if ending == "killed":
            os.kill(process.pid, signal.SIGKILL)
        else:
            process.stdin.close()
        await eventually(lambda: process.poll() is not None and not alive(pids), within=30)
    assert process.returncode == (-signal.SIGKILL if ending == "killed" else 0)


async def test_a_worker_that_cannot_start_has_no_effect(run, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", "/no/such/folder")
    failure = (await run(PID)).failure
    assert (failure.code, failure.effect) == ("script_failed", pb.EFFECT_NONE)


async def test_inputs_that_kill_every_worker_are_not_tried_for_ever(serve_kinds):
    caller = await serve_kinds(KIND, script_memory_mib=16)
    failure = (await caller.run({"code": PID}, {"pad": "x" * 30 * 10**6})).failure
    assert (failure.code, failure.effect) == ("script_failed", pb.EFFECT_NONE)


# Each call ends its worker, and tells of the process that the worker was forked from.
FORKED = """
import asyncio, atexit, os, psutil, random, subprocess
def main():
    atexit.register(print)
    launcher, status = psutil.Process().parent().ppid(), subprocess.call("exit 3", shell=True)
    return [launcher, os.getsid(0), random.random(), status, len(os.listdir("/dev/fd"))]
"""


async def test_workers_share_nothing_through_their_launcher(run):
    first, second = await asyncio.gather(run(FORKED), run(FORKED))
    (launcher, session, number, *rest), other = output(first), output(second)
    assert other[0] == launcher
    assert other[1] != session
    assert other[2] != number
    assert rest == other[3:] == [3, 5]


async def test_a_launcher_that_died_is_replaced_and_one_with_no_workers_ends(run, monkeypatch):
    code = (
        "import psutil\ndef main(): return psutil.Process().parent().ppid(), psutil.Process().pid"
    )
    launcher, worker = map(psutil.Process, output(await run(code)))
    launcher.kill()
    await eventually(lambda: launcher.status() == psutil.STATUS_ZOMBIE)
    assert output(await run(code))[1] == worker.pid

    monkeypatch.setattr(pool, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(pool, "BRISK_CALLS_PER_SECOND", float("inf"))
    worker.suspend()
    held, other = (asyncio.ensure_future(run(code)) for _ in range(2))
    (done,), _ = await asyncio.wait([held, other], return_when=asyncio.FIRST_COMPLETED)
    worker.resume()
    new_launcher, new_worker = output(done.result())
    assert new_launcher != launcher.pid
    await asyncio.gather(held, other)
    for pid in (worker.pid, new_worker):
        os.kill(pid, signal.SIGKILL)
    await eventually(lambda: not alive([new_launcher]), within=30)
