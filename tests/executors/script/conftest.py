import pytest

from surefoot_executors.script import KIND


@pytest.fixture
async def caller(serve_kinds):
    return await serve_kinds(KIND, script_memory_mib=256)


@pytest.fixture
def run(caller):
    return lambda code, **inputs: caller.run({"code": code}, inputs)
