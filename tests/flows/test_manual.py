"""The manual's examples are flows that can be published."""

import re
from pathlib import Path

import pytest

from surefoot_server.flows import read_flow

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["flows.md", "steps.md", *sorted(f"steps/{page.name}" for page in DOCS.glob("steps/*.md"))]


@pytest.mark.parametrize("page", PAGES)
def test_every_example_is_valid(page):
    examples = re.findall(r"(?s)```yaml\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"))
    assert examples
    for example in examples:
        whole = f"name: example\nsteps:\n{example}" if example.startswith("-") else example
        assert read_flow(whole, page, lambda _: b"def main(): ...").steps
