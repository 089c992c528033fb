"""Programs that some tests need, and that pip cannot install."""

import os
import shutil

import pytest


def program(name, *folders):
    """Its path. Without it the test is skipped, except in CI, which skips nothing."""
    if path := shutil.which(name, path=os.pathsep.join([*folders, *os.get_exec_path()])):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed; .ci/run shows how to get it")
