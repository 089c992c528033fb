import asyncio
import resource
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from surefoot_server.expressions import ExpressionError, Sandbox, parse_condition, pool

FOREVER = "(() => { for (;;); })()"


@pytest.fixture
def workers():
    """Lists the processes started since the test began."""
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


@pytest.fixture
async def run():
    sandbox = Sandbox()

    def in_a_worker(source, **names):
        expression = replace(parse_condition(source), quick_data_size=-1)
        return sandbox.evaluate(expression, names, now=0, seed="")

    yield in_a_worker
    sandbox.close()


async def test_plain_paths_start_no_worker(run, workers):
    assert await run("a[i]?.b.length", a=[{"b": "😀"}], i=0) == 2
    assert not workers()


async def test_many_at_once_get_their_own_answers(run):
    assert await asyncio.gather(*(run("n * 2", n=n) for n in range(100))) == list(range(0, 200, 2))


@pytest.mark.parametrize(
    "source", [FOREVER, "new Array(2 ** 32 - 1).join('')", "({get a() { for (;;); }})"]
)
async def test_a_runaway_is_stopped(run, source):
    with pytest.raises(ExpressionError, match="stopped after 1 s"):
        await run(source)
    assert await run("1 + 1") == 2


async def test_runaways_do_not_hold_up_others(run):
    runaways = [asyncio.create_task(run(FOREVER)) for _ in range(20)]
    assert await asyncio.create_task(run("1 + 1")) == 2
    assert sum(task.done() for task in runaways) <= 2
    for task in runaways:
        task.cancel()
    await asyncio.gather(*runaways, return_exceptions=True)


async def test_a_cancelled_question_leaves_no_answer_behind(run):
    await run("0 + 0")
    while True:  # On a busy machine the answer can come before the task has had to wait.
        task = asyncio.create_task(run("Array(1e5).fill('stale').at(-1)"))
        await asyncio.sleep(0)
        if task.cancel():
            break
    assert await run("'fre' + 'sh'") == "fresh"


async def test_a_killed_worker_is_replaced(run, workers):
    await run("0 + 0")
    [worker] = workers()
    worker.kill()
    assert await run("1 + 1") == 2


async def test_a_worker_that_is_killed_again_is_a_fault_of_the_machine(run, workers):
    task = asyncio.create_task(run(FOREVER))
    while not task.done():
        for worker in workers():
            worker.kill()
        await asyncio.wait([task], timeout=0.2)
    assert isinstance(task.exception(), OSError)


@pytest.mark.parametrize("python", ["/bin/false", "/absent"])
async def test_a_worker_that_cannot_start_is_a_fault_of_the_machine(run, monkeypatch, python):
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(sys, "executable", python)
        await run("1 + 1")
    assert await run("1 + 1") == 2


async def test_memory_that_the_machine_refuses_is_not_the_expressions_fault(run, workers):
    source = "new ArrayBuffer(100 * 2 ** 20).byteLength"
    await run("0 + 0")
    [worker] = workers()
    worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + 20 * 2**20,) * 2)
    assert await run(source) == 100 * 2**20  # The next worker has the memory.


async def test_idle_workers_end(run, workers, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    await run("0 + 0")
    while workers():
        await asyncio.sleep(0)
    assert await run("1 + 1") == 2


async def test_workers_get_no_settings_and_end_on_close(workers, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", "k")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    sandbox = Sandbox()
    assert await sandbox.test(parse_condition("new Date(0).getHours() === 0"), {}, now=0, seed="")
    [worker] = workers()
    assert "SUREFOOT_SECRET_KEY" not in worker.environ()
    sandbox.close()
    assert not workers()


def test_a_worker_ends_when_its_parent_is_killed():
    program = """
import asyncio, os, signal
from surefoot_server.expressions import Sandbox, parse_condition
sandbox = Sandbox()
asyncio.run(sandbox.test(parse_condition("'a'.repeat(2) < 'b'"), {}, now=0, seed=""))
os.kill(os.getpid(), signal.SIGKILL)
"""
    # The worker shares its parent's standard error, so this returns only once both have ended.
    parent = subprocess.run([sys.executable, "-c", program], stderr=subprocess.PIPE, timeout=60)
    assert (parent.returncode, parent.stderr) == (-9, b"")
