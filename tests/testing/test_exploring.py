"""Exploring finds what can go wrong, says so truly, and skips nothing that matters."""

import json
from contextlib import closing

import pytest

from surefoot_cli.main import main
from surefoot_server.expressions import Sandbox
from surefoot_server.testing.cases import read_cases
from surefoot_server.testing.exploring import explore, search
from tests.flows.building import GET, POST, loop, step

KEYED = POST | {"headers": {"Idempotency-Key": "${{ step.key }}"}}
ASK = {"ask": step("find", http=GET), "took_effect": "result > 0"}


@pytest.fixture(scope="module")
def sandbox():
    with closing(Sandbox(blocking=True)) as sandbox:
        yield sandbox


@pytest.fixture
def write(tmp_path):
    def write(*steps, mocks=(), top=(), **case):
        flow = {"name": "f", "steps": steps, **dict(top)}
        ids = [each["id"] for each in _all(flow) if "http" in each]
        answers = {id: {"output": 1} for id in ids} | dict(mocks)
        head = f"flow: {json.dumps(flow)}\nmocks: {json.dumps(answers)}\n"
        (path := tmp_path / "a.test.yaml").write_text(f"{head}cases:\n  - {json.dumps(case)}\n")
        return path

    return write


def _all(value):
    if isinstance(value, dict) and "id" in value:
        yield value
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list | tuple):
            yield from _all(inner)


def explored(path, sandbox, **options):
    (case,) = read_cases(path)
    return explore(case, case.read_flows(), sandbox, **options)


def report(capsys, *arguments):
    capsys.readouterr()
    main(["test", "--json", *map(str, arguments)])
    return json.loads(capsys.readouterr().out)["cases"]


def test_the_report_says_how_each_fault_ends_and_who_is_needed(write, capsys):
    path = write(step("look", http=GET), step("pay", http=POST, timeout=5), explore={})
    (case,) = report(capsys, path)
    assert (case["passed"], case["plays"], "counterexample" in case) == (True, 12, False)
    shown = {
        (id, kind): (cell[0]["status"], cell[0]["person"])
        for id, row in case["endings"].items()
        for kind, cell in row.items()
    }
    assert shown["look", "lost after"] == ("success", False)
    assert shown["pay", "lost after"] == shown["pay", "timeout"] == ("success", True)
    assert (shown["pay", "fail"], shown["pay", "cancel after"]) == (
        ("failed", False),
        ("cancelled", True),
    )
    assert report(capsys, path) == [case]


@pytest.mark.parametrize(
    ("pay", "twice", "repeated"),
    [
        ({"http": POST, "recovery": ASK | {"took_effect": "result > 1"}}, ["pay"], []),
        ({"http": POST, "idempotent": True}, [], ["pay"]),
        ({"http": KEYED, "idempotent": True}, [], []),
        ({"http": GET}, [], []),
    ],
)
def test_with_no_conditions_an_effect_that_can_happen_twice_fails(
    write, capsys, pay, twice, repeated
):
    path = write(step("pay", **pay), expect={"status": "success"})
    assert report(capsys, path)[0]["passed"]
    (case,) = report(capsys, "--explore", path)
    assert (case["twice"], case["repeated"], case["passed"]) == (twice, repeated, not twice)


@pytest.mark.parametrize("only", ["fail", "cancel"])
def test_the_shortest_counterexample_fails_when_it_is_pasted(write, capsys, only):
    steps = step("pay", http=POST), step("ship", http=POST), step("tell", http=POST)
    path = write(
        *steps, explore={"faults": 2, "only": [only], "always": ["effects.pay === effects.ship"]}
    )
    assert main(["test", str(path)]) == 1
    pasted = capsys.readouterr().out.split("As a case:\n")[1].rsplit("\n\n", 1)[0]
    assert ", and" not in pasted
    path.write_text(f"{path.read_text()}{pasted}\n")
    first, second = report(capsys, path)
    assert (second["plays"], second["failures"]) == (1, first["failures"])


def test_an_approval_that_a_fault_delays_is_still_given(write, sandbox):
    steps = step("pay", http=POST, retry={"delay": "1h"}), step("ok", approval={"message": "m"})
    always = ["status === 'success'"]
    path = write(
        *steps,
        events=[{"at": "1m", "approve": "ok"}],
        explore={"only": ["fail", "lost"], "always": always},
    )
    assert explored(path, sandbox).counterexample is None


def test_faults_are_tried_in_undos_and_in_finally(write, sandbox):
    steps = step("pay", http=POST, undo=[step("back", http=POST)]), step("ship", http=POST)
    last = {"finally": [step("tell", http=POST)]}
    found = explored(write(*steps, top=last, explore={"faults": 2, "only": ["fail"]}), sandbox)
    assert found.endings["back"] == {"fail": {("failed", True)}}
    assert found.endings["tell"] == {"fail": {("failed", False)}}


@pytest.mark.parametrize("at", [0, "1m"])
@pytest.mark.parametrize(
    ("wait", "answer"),
    [
        ({"wait_for": {"event": "e", "key": 7, "timeout": "1d"}}, {"send": "e", "key": 7}),
        ({"approval": {"message": "m", "timeout": "1d"}}, {"approve": "wait"}),
    ],
)
def test_a_wait_may_get_no_answer_or_be_cancelled(write, sandbox, wait, answer, at):
    steps = step("pay", http=POST), step("wait", **wait)
    mocks, explore = {"pay": {"output": 1, "takes": 1}}, {"only": ["timeout", "cancel"]}
    path = write(*steps, mocks=mocks, events=[{"at": at, **answer}], explore=explore)
    assert explored(path, sandbox).endings["wait"] == {
        "timeout": {("failed", False)},
        "cancel before": {("cancelled", False)},
    }


def test_each_wait_on_one_key_loses_its_own_event(write, sandbox):
    wait = step("wait", wait_for={"event": "e", "timeout": "1d"})
    events = [{"at": at, "send": "e"} for at in (2, 1)]
    each = loop(wait, step("put", http=POST), items=[1, 2])
    explore = {"only": ["timeout"], "always": ["effects.put !== 1"]}
    found = explored(write(each, events=events, explore=explore), sandbox).counterexample
    assert (found.faults, found.case["events"]) == (["wait[1] gets no answer in time"], events[1:])


def test_a_condition_that_yaml_takes_for_an_object_is_told_to_be_quoted(write, capsys):
    assert (
        main(["test", str(write(step("a", http=GET), explore={"always": [{"a ? b": "c"}]}))]) == 2
    )
    assert "Put it in quotes" in capsys.readouterr().err


def test_a_condition_that_names_no_step_is_a_mistake(write, capsys):
    (case,) = report(capsys, write(step("pay", http=POST), explore={"always": ["effects.pai < 2"]}))
    assert "Did you mean `pay`" in case["failures"][0]


@pytest.mark.parametrize(
    "steps",
    [
        [loop(step("put", http=POST), items=[1, 2, 3])],
        [step("pay", http=POST, recovery=ASK), step("put", http=POST, idempotent=True)],
        [
            step(
                "s",
                retry={"extra_attempts": 1},
                scope=[step("a", http=GET), step("put", http=KEYED, idempotent=True)],
            )
        ],
        [
            step("a", http=POST, retry={"extra_attempts": 1}),
            step("both", parallel={"x": [step("b", http=POST)], "y": [step("c", http=GET)]}),
        ],
        [
            step("pay", http=POST, undo=[step("back", http=POST)]),
            step("wait", wait_for={"event": "e", "timeout": "1d"}),
        ],
    ],
    ids=["loop", "ask", "scope", "branches", "undo"],
)
def test_skipping_plays_misses_no_outcome_of_the_full_search(write, sandbox, steps):
    mocks = {"find": {"output": "${{ effects.pay }}"}} if "recovery" in steps[0] else {}
    events = [{"at": "1h", "send": "e"}] if "wait_for" in steps[-1] else []
    path = write(*steps, mocks=mocks, events=events, explore={"faults": 2, "always": ["true"]})
    reduced, full = explored(path, sandbox), explored(path, sandbox, reduce=False)
    assert (reduced.outcomes, reduced.endings) == (full.outcomes, full.endings)
    assert (reduced.plays < full.plays) == ("recovery" not in steps[0])


def test_nothing_is_skipped_where_a_delay_decides_whether_an_event_is_in_time(write, sandbox):
    steps = step("a", http=GET), step("wait", wait_for={"event": "e", "timeout": "1m"})
    events = [{"at": 61, "send": "e"}]
    path = write(step("pay", http=POST), *steps, events=events, explore={"faults": 2})
    assert explored(path, sandbox).skipped == 0


def test_a_loop_takes_plays_in_line_with_its_length(write, sandbox):
    def plays(length):
        each = loop(step("put", http=POST), items=[0] * length)
        return explored(write(each, explore={"faults": 2, "only": ["lost"]}), sandbox).plays - 1

    assert plays(6) == 3 * plays(2)


def test_past_the_limit_it_says_what_it_left_out(write, sandbox, monkeypatch):
    monkeypatch.setattr(search, "MOST_PLAYS", 5)
    found = explored(write(step("a", http=POST), step("b", http=POST), explore={}), sandbox)
    assert (found.plays, found.left_out, set(found.endings)) == (5, 6, {"a", "b"})
    assert "Left out 6 plays" in "".join(found.lines())
