from contextlib import closing

import pytest

from tests.cli.shell import Shell


@pytest.fixture
def shell(tmp_path):
    with closing(Shell(tmp_path)) as shell:
        yield shell
