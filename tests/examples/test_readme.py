"""The README's flow and its test work as they are printed."""

import re
from pathlib import Path

from surefoot_cli.main import main

README = Path(__file__).parents[2] / "README.md"


def test_the_flow_keeps_its_condition_when_it_is_explored(tmp_path, capsys):
    flow, cases = re.findall(r"(?s)```yaml\n(.*?)```", README.read_text(encoding="utf-8"))
    (tmp_path / "order.yaml").write_text(flow)
    (tmp_path / "order.test.yaml").write_text(cases)
    assert main(["test", str(tmp_path / "order.test.yaml")]) == 0
    assert "refund+" in capsys.readouterr().out
