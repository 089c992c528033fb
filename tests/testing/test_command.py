"""`surefoot test`, as its users meet it."""

import json
import re
from pathlib import Path

import pytest

from surefoot_cli.main import main

MANUAL = (Path(__file__).parents[2] / "docs/testing.md").read_text(encoding="utf-8")
EXAMPLE, FAILING_OUTPUT, *_ = re.findall(r"(?s)```(?:yaml|text)\n(.*?)```", MANUAL)
FLOW = """\
flow:
  name: f
  steps:
    - {id: fetch, http: {url: "http://127.0.0.1/"}}
    - {id: each, loop: {items: [1], steps: [{id: one, transform: true}]}}
mocks: {fetch: {output: 1}}
cases:
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, status):
        Path("report.test.yaml").write_text(content)
        assert main(["test", "report.test.yaml", *options]) == status
        return capsys.readouterr()

    return run


def test_the_manuals_example_passes_and_leaves_nothing_behind(command, tmp_path):
    assert command(EXAMPLE, status=0).out.endswith("\n2 passed, 0 failed\n")
    assert [file.name for file in tmp_path.iterdir()] == ["report.test.yaml"]


def test_a_failing_case_is_told_as_the_manual_shows(command):
    failing = EXAMPLE.replace("elapsed: 32s", "elapsed: 2s")
    assert command(failing, status=1).out == FAILING_OUTPUT
    report = json.loads(command(failing, "--json", status=1).out)
    assert (report["passed"], report["failed"]) == (1, 1)
    failed, passed = report["cases"]
    assert (failed["line"], failed["failures"]) == (11, ["elapsed: expected 2 s, got 32 s"])
    assert failed["timeline"][-1] == "32 s  the run: success"
    assert (passed["passed"], passed["timeline"]) == (True, [])


@pytest.mark.parametrize(
    ("case", "failure"),
    [
        ("expect: {status: failed}", 'status: expected "failed", got "success"'),
        ("expect: {output: [1]}", "output: expected [1], got [true]"),
        ("expect: {output: null}", "output: expected null, got [true]"),
        ("expect: {error: {code: x}}", 'error: expected {"code":"x"}, got null'),
        ("expect: {error: null}, mocks: {fetch: {error: {}}}", "error: expected null, got {"),
        ("expect: {error: {cod: x}}, mocks: {fetch: {error: {}}}", "no such field"),
        ("expect: {calls: {fetch: 2}}", "calls.fetch: expected 2, got 1"),
        ("expect: {steps: {fetch: not_run}}", 'steps.fetch: expected "not_run", got "success"'),
        ("expect: {refused: unsafe_retry}", 'refused: expected "unsafe_retry", got null'),
        ("name: empty", "expects nothing"),
        ("expect: {calls: {}}", "expects nothing"),
        ("expect: {steps: {fetsh: not_run}}", "Did you mean `fetch`?"),
        ("expect: {steps: {one: not_run}}", "is like `one[0]`"),
        ("expect: {calls: {each: 0}}", "makes no attempts"),
        ("expect: {status: success}, mocks: {one: {output: 1}}", "only actions are mocked"),
        ("expect: {status: failed}, mocks: {fetch: {output: '${{ item.x }}'}}", "mock of fetch"),
        ("expect: {status: success}, events: [{at: 1h, resume: true}]", "at 1 h was refused"),
        ("expect: {status: success}, flow: missing.yaml", "missing.yaml"),
        ("expect: {status: success}, inputs: [1]", "refused with invalid_input"),
    ],
)
def test_a_case_fails_and_says_why(command, case, failure):
    report = json.loads(command(f"{FLOW}  - {{{case}}}", "--json", status=1).out)
    [found] = report["cases"][0]["failures"]
    assert failure in found


def test_an_action_without_a_mock_fails_the_case_though_the_flow_goes_on(command):
    flow = "{name: f, steps: [{id: a, script: 'def main(): ...', continue_on_error: true}]}"
    content = f"cases: [{{flow: {flow}, expect: {{status: completed_with_errors}}}}]"
    assert "the action a was reached, and has no mock" in command(content, status=1).out


def test_a_flows_file_is_read_beside_the_test_with_its_subflows(command):
    Path("top.yaml").write_text("{name: top, steps: [{id: call, flow: child}]}")
    Path("child.yaml").write_text("{name: child, steps: [{id: a, transform: beside}]}")
    given = "[{name: child, steps: [{id: a, transform: given}]}]"
    cases = f"[{{expect: {{output: beside}}}}, {{subflows: {given}, expect: {{output: given}}}}]"
    assert "2 passed" in command(f"{{flow: top.yaml, cases: {cases}}}", status=0).out


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("{expects: {}}", "Did you mean `expect`?"),
        ("{expect: {status: done}}", "status"),
        ("{expect: {elapsed: soon}}", "not a duration"),
        ("{expect: {calls: {fetch: many}}}", "calls"),
        ("{expect: success}", "expect"),
        ("{mocks: {fetch: []}}", "has no answers"),
        ("{mocks: {fetch: 7}}", "fetch"),
        ("{mocks: {fetch: {output: 1, lost: true}}}", "lost"),
        ("{mocks: {fetch: {error: {effect: maybe}}}}", "effect"),
        ("{mocks: {fetch: {error: down}}}", "error"),
        ("{mocks: {fetch: {takes: -1}}}", "takes"),
        ("{mocks: {fetch: {output: '${{ 1 + }}'}}}", "Mend the expression"),
        ("{mocks: [fetch]}", "mocks"),
        ("{secrets: {KEY: 1}}", "secrets"),
        ("{events: [{at: 1h}]}", "approve"),
        ("{events: [{cancel: true}]}", "at"),
        ("{events: [{at: 1h, reconcile: fetch}]}", "needs `as`"),
        ("{events: [7]}", "events"),
        ("just words", "cases"),
    ],
)
def test_a_bad_case_is_refused_with_its_line_and_none_is_run(command, case, words):
    content = f"{FLOW}  - {{expect: {{status: success}}}}\n  - {case}"
    out, err = command(content, status=2)
    assert (out, err[:20]) == ("", "report.test.yaml:9: ")
    assert words in err


@pytest.mark.parametrize(
    "content", ["", "cases: []", "cases: 7", "cases: [", "name: f\nsteps: []", "cases: [{}]"]
)
def test_a_file_that_is_no_test_is_refused(command, content):
    [problem] = json.loads(command(content, "--json", status=2).out)["problems"]
    assert (problem["code"], problem["file"]) == ("invalid_test", "report.test.yaml")


def test_the_timeline_tells_of_waits_and_decisions_and_is_cut_when_long(command):
    pay = "{id: pay, script: 'def main(): ...', wait_after: 2d}"
    each = f"{{id: each, loop: {{items: {[0] * 300}, steps: [{{id: one, transform: 1}}]}}}}"
    content = f"""
        flow: {{name: f, steps: [{pay}, {each}]}}
        mocks: {{pay: {{lost: true}}}}
        cases: [{{events: [{{at: 1h, reconcile: pay, as: succeeded}}], expect: {{output: 1}}}}]
    """
    timeline = json.loads(command(content.rstrip(), "--json", status=1).out)["cases"][0]["timeline"]
    assert timeline[0].startswith("0 s  pay: attempt 1 failed, and may have taken effect")
    assert timeline[1:4] == [
        "1 h  pay: attempt 1 was settled as succeeded (person)",
        "1 h  pay: succeeded, and waits 2 d",
        "2 d 1 h  pay: success",
    ]
    assert (len(timeline), timeline[100]) == (201, "…  106 more")
