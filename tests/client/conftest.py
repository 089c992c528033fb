from contextlib import closing

import pytest

from surefoot import AsyncClient, Client
from tests.cli.shell import Shell

TOKEN = "client-tests"


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    with closing(Shell(tmp_path_factory.mktemp("server"))) as shell:
        server = shell.serve(env={"SUREFOOT_TOKEN": TOKEN})
        yield server.address
        server.terminate()
        server.wait()


@pytest.fixture
def client(address):
    with Client(address, TOKEN) as client:
        yield client


@pytest.fixture
async def async_client(address):
    async with AsyncClient(address, TOKEN) as client:
        yield client
