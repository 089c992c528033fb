"""Starting runs, and waiting for them to get somewhere."""

from contextlib import aclosing, asynccontextmanager

from tests.recovery.processes import EXECUTOR_TOKEN
from tests.services.orchestrator import orchestrator, publish
from tests.services.polling import eventually


@asynccontextmanager
async def server_with(data, *executors, **settings):
    """An orchestrator on the test's event loop. Leaving does not wait for its attempts."""
    addresses = tuple(executor.link.address for executor in executors)
    async with orchestrator(
        data, executors=addresses, executor_token=EXECUTOR_TOKEN, **settings
    ) as server:
        try:
            yield server
        finally:
            server.hurry()


async def start(client, *steps, name="flow"):
    await publish(client, name, *steps)
    return (await client.start(name)).id


async def step_of(client, run_id, path):
    return [step async for step in client.steps(run_id, paths=[path])][-1]


async def step_reaches(client, run_id, path, status):
    async with aclosing(client.watch(run_id)) as updates:
        async for update in updates:
            for step in update.steps:
                if (step.path, step.status) == (path, status):
                    return step
    raise AssertionError(f"the run ended, and {path} was never {status}")


async def logged(client, run_id, text):
    async with aclosing(client.watch(run_id, logs=True)) as updates:
        async for update in updates:
            if any(text in entry.text for entry in update.logs):
                return
    raise AssertionError(f"the run ended without logging {text!r}")


async def ending(client, run_id):
    """Unlike `wait`, it goes on waiting while the run needs a person."""
    return [update.run async for update in client.watch(run_id)][-1]


async def executors_are(client, *statuses):
    async def ask():
        return sorted([one.status async for one in client.executors()]) == sorted(statuses)

    await eventually(ask)
