import logging

import pytest

from tests.cli.conftest import shell
from tests.recovery.puppet import puppet_executor
from tests.services.web import site

__all__ = ["shell", "site"]


@pytest.fixture
async def puppet():
    async with puppet_executor() as puppet:
        yield puppet


@pytest.fixture(autouse=True)
def no_background_task_fails(caplog):
    yield
    errors = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]
    assert not [r for r in errors if r.name in ("surefoot_server.tasks", "asyncio")]
