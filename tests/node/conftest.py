from pathlib import Path

import pytest

from tests.cli.conftest import shell  # noqa: F401

BUILT = Path(__file__).parents[2] / "clients/node/dist"


@pytest.fixture
def built():
    assert BUILT.is_dir(), "run `npm ci` and `npm run build` in clients/node first"
    return BUILT
