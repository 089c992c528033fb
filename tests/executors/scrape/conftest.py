import pytest

from surefoot_executors.scrape import KIND
from tests.services.executor import executor_of
from tests.services.ports import closed_port  # noqa: F401
from tests.services.web import site  # noqa: F401


@pytest.fixture
async def scrape():
    async with executor_of(KIND) as steps:
        yield steps
