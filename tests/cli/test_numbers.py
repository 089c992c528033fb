"""Numbers keep their digits from a flow file or the command line to what is printed."""

from pathlib import Path

from surefoot_cli.main import main

FLOW = """\
name: digits
inputs:
  price: {type: number}
  count: {type: integer}
  rate: {type: number, default: 0.123456789012345678901234567890}
vars: {version: 3.10}
steps:
  - id: copy
    timeout: 10.50
    transform: ${{ [inputs.price, inputs.count, inputs.rate] }}
output:
  - ${{ nodes.copy.output }}
  - v${{ vars.version }}
  - ${{ inputs.price + 9.25 }}
"""
CASES = """\
flow: {name: f, steps: [{id: a, transform: 1.00000000000000000001}]}
cases:
  - {name: same value, expect: {output: 1.000000000000000000010}}
  - {name: same float, expect: {output: 1.0}}
"""


def test_a_run_prints_the_digits_that_it_was_given(shell, tmp_path):
    (file := tmp_path / "digits.yaml").write_text(FLOW)
    done = shell.run("run", file, "--input", "price=10.50", "--input", "count=2.0", "--json")
    assert '"output": [[10.50, 2, 0.123456789012345678901234567890], "v3.10", 19.75]' in done.stdout


def test_an_expectation_is_compared_by_its_exact_value(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.test.yaml").write_text(CASES)
    assert main(["test", "a.test.yaml"]) == 1
    printed = capsys.readouterr().out
    assert "expected 1.0, got 1.00000000000000000001" in printed
    assert "1 passed, 1 failed" in printed
