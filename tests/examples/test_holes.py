"""Exploring finds each hole that is planted in the order example, as a case that fails."""

import json
from pathlib import Path

import pytest
import yaml

from surefoot_cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples/order"


def missing_undo(steps, tests):
    del steps["ship"]["undo"], tests["mocks"]["recall"]
    always = tests["cases"][0]["explore"]["always"]
    always[:] = [condition.replace(" - effects.recall", "") for condition in always]


def false_idempotent(steps, tests):
    steps["ship"]["idempotent"] = True


def refund_in_an_error_path(steps, tests):
    steps["ship"]["on_error"] = [*steps["charge"].pop("undo"), {"id": "no", "fail": {"code": "no"}}]


def continue_on_error(steps, tests):
    steps["charge"]["continue_on_error"] = True


def wrong_ask(steps, tests):
    steps["charge"]["recovery"]["took_effect"] = "result.body.paid !== undefined"


@pytest.mark.parametrize(
    ("plant", "only", "faults"),
    [
        (missing_undo, "timeout", ["arrival gets no answer in time"]),
        (false_idempotent, "lost", ["ship is lost after its effect"]),
        (refund_in_an_error_path, "fail", ["ship fails", "refund fails"]),
        (continue_on_error, "fail", ["charge fails"]),
        (wrong_ask, "lost", ["charge is lost before its effect"]),
    ],
)
def test_a_hole_is_found_and_its_pasted_case_fails(tmp_path, capsys, plant, only, faults):
    flow = yaml.safe_load((EXAMPLE / "flow.yaml").read_text())
    tests = yaml.safe_load((EXAMPLE / "flow.test.yaml").read_text())
    plant({step["id"]: step for step in flow["steps"]}, tests)
    (tmp_path / "flow.yaml").write_text(json.dumps(flow))
    case = tests.pop("cases")[0]
    case["explore"] |= {"only": [only], "faults": len(faults)}  # The example's own case tries all.
    top = "".join(f"{key}: {json.dumps(value)}\n" for key, value in tests.items()) + "cases:\n"
    file = tmp_path / "flow.test.yaml"

    file.write_text(f"{top}  - {json.dumps(case)}\n")
    assert main(["test", str(file)]) == 1
    found, pasted = capsys.readouterr().out.split("As a case:\n")
    assert f'when {", and ".join(faults)}"' in pasted

    file.write_text(top + pasted.rsplit("\n\n", 1)[0])
    assert main(["test", "--json", str(file)]) == 1
    [again] = json.loads(capsys.readouterr().out)["cases"]
    assert again["plays"] == 1
    assert again["failures"]
    assert all(it.startswith("always: ") and it in found for it in again["failures"])
