import os
from random import Random

import pytest

from tests.chaos.counters import Counters
from tests.cli.conftest import shell
from tests.services.databases import postgres
from tests.services.smtp import mail_server
from tests.services.web import site

__all__ = ["mail_server", "postgres", "shell", "site"]


@pytest.fixture
def random():
    """The seed fixes the faults and the runs. What a fault finds in flight is up to the machine."""
    return Random(int(os.environ.get("SEED") or 1))


@pytest.fixture
async def counters(site, mail_server, postgres):
    return Counters(site, mail_server, postgres, Random(0))
