import pytest

from surefoot_executors.email import KIND
from tests.services.executor import executor_of
from tests.services.ports import closed_port  # noqa: F401
from tests.services.smtp import mail_server  # noqa: F401


@pytest.fixture
async def email():
    async with executor_of(KIND) as steps:
        yield steps


@pytest.fixture
def letter(mail_server):  # noqa: F811
    return {
        "server": mail_server.url,
        "from": "me@example.com",
        "to": "ann@example.com",
        "subject": "Hello",
        "text": "the content",
    }
