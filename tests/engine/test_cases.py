"""Every case of the flow tests in this folder, and of those in examples/."""

from pathlib import Path

import pytest

from surefoot_server.testing.cases import read_cases
from surefoot_server.testing.checking import check

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("*.test.yaml"), *(HERE.parents[1] / "examples").glob("*/*.test.yaml")])


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=f"{file.name.removesuffix('.test.yaml')}: {case.name}")
        for file in FILES
        for case in read_cases(file)
    ],
)
def test_case(case, sandbox):
    result, _ = check(case, sandbox)
    if result.failures:
        lines = [f"{case.file}:{case.line}", *result.failures, *result.timeline]
        pytest.fail("\n".join(lines), pytrace=False)
