from pathlib import Path

import pytest

from tests.cli.conftest import shell  # noqa: F401
from tests.services.programs import program

BUILT = Path(__file__).parents[2] / "clients/node/dist"


@pytest.fixture
def built():
    program("npm")
    assert BUILT.is_dir(), "run `make node` first"
    return BUILT
