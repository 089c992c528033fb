from contextlib import closing

import pytest

from surefoot_server.expressions import Sandbox
from tests.engine.rig import Rig


@pytest.fixture(scope="session")
def sandbox():
    with closing(Sandbox(blocking=True)) as sandbox:
        yield sandbox


@pytest.fixture
def rig(sandbox):
    return Rig(sandbox)
