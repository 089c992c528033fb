import os
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest

from surefoot_executors.kit import Settings, serving
from tests.executors.kit.caller import TOKEN, calling


@pytest.fixture
async def serve_kinds():
    """Serves kinds in this process, and gives a Caller."""
    async with AsyncExitStack() as stack:

        async def serve(*kinds, **settings):
            server = serving(kinds, Settings(token=TOKEN, **settings))
            return await stack.enter_async_context(calling(await stack.enter_async_context(server)))

        yield serve


@pytest.fixture
def start_executor():
    """Runs Python with these arguments, and gives the process and the address it listens on."""
    processes = []

    def start(*arguments, **variables):
        process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"SUREFOOT_EXECUTOR_TOKEN": TOKEN} | variables,
        )
        processes.append(process)
        line = process.stdout.readline()
        assert line.startswith("listening on ")
        return process, line.split()[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
