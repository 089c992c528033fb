"""Events, undos, signed links and real scripts, from the command line and the client."""

import json
import re
from contextlib import closing
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from surefoot import Client, Conflict, NotFound
from tests.cli.shell import finish, read_until

WRITES = "def main(text):\n    open('told', 'w').write(text)"


def test_a_run_says_which_event_it_waits_for_and_takes_it(shell):
    waits = {"id": "arrival", "wait_for": {"event": "delivered", "key": 7}}
    file = shell.flow("f", waits, labels={"order": 7})
    assert "the event delivered with the key 7" in shell.run("validate", file).stdout
    running = shell.spawn("run", file)
    read_until(running.stdout, "Waiting for an event (event 'delivered' with the key '7')")
    assert shell.json("send", "delivered", "--key", "8") == {"run_id": None}
    shell.run("send", "delivered", "--key", "7", "--data", '"at the door"')
    told = finish(running).stdout
    assert "at the door" in told
    assert "order=7" in told


def test_a_step_says_which_executor_it_lacks(shell):
    file = shell.flow("f", {"id": "train", "script": "def main(): pass", "runs_on": "gpu"})
    read_until(shell.spawn("run", file).stdout, "start one with `--tag gpu`")


def test_a_failed_undo_says_what_to_type(shell):
    broken = [{"id": "back", "fail": {"code": "broken"}}]
    done = {"id": "work", "script": "def main(): return 1", "undo": broken}
    file = shell.flow("f", done, {"id": "no", "fail": {"code": "no"}})
    told = shell.run("run", file, status=1).stdout
    [give_up] = [line.split()[1:] for line in told.splitlines() if "--no-undo" in line]
    assert shell.json(*give_up)["status"] == "cancelled"


def test_a_signed_link_answers_its_own_question_alone(shell):
    server = shell.serve("--public-url", "https://flows.example.com/", env={"SUREFOOT_TOKEN": "t"})
    tell = {"id": "tell", "script": WRITES, "with": {"text": "${{ need.url }}"}}
    asks = {"id": "boss", "approval": {"message": "Pay?"}}
    with closing(Client(server.address, "t")) as client:
        client.publish(shell.folder / shell.flow("f", asks, on_needs_person=[tell]))
        run = client.run("f")
        link = (shell.folder / "told").read_text()
        assert link.startswith("https://flows.example.com/approve/")
        assert link not in str(list(client.steps(run.id)))
        with closing(Client(server.address, "no token")) as stranger:
            approval = stranger.get_approval(link)
        assert (approval.status, approval.message) == ("open", "Pay?")
        with pytest.raises(NotFound):
            client.get_approval(link.replace("-0-", "-1-"))

        assert client.answer_approval(link, reject=True).status == "rejected"
        assert client.wait(run.id).error.code == "approval_rejected"
        client.resume(run.id)
        client.wait(run.id)
        with pytest.raises(Conflict):
            client.answer_approval(link)
        client.answer_approval((shell.folder / "told").read_text(), by="Kim")
        assert client.wait(run.id).output["by"] == "Kim"


def test_a_flow_test_runs_a_script_for_real(shell):
    half = {"id": "half", "script": "def main(n): return 8 // n", "with": {"n": "${{ inputs.n }}"}}
    cases = [
        {"inputs": {"n": 2}, "expect": {"output": 4, "sent": {"half": {"with": {"n": 2}}}}},
        {"inputs": {"n": 0}, "expect": {"error": {"code": "script_failed"}}},
        {"inputs": {"n": 1}, "expect": {"order": ["half", "half"]}},
        {"inputs": {"n": 1}, "expect": {"sent": {"half": {"with": {"n": 2}}}}},
    ]
    tests = {"flow": shell.flow("f", half), "mocks": {"half": {"real": True}}, "cases": cases}
    (shell.folder / "f.test.yaml").write_text(json.dumps(tests))
    report = shell.json("test", "f.test.yaml", status=1)
    assert [case["passed"] for case in report["cases"]] == [True, True, False, False]
    assert shell.leftovers() == []


def test_a_link_has_the_port_that_the_system_chose(shell):
    server = shell.serve("--http", "127.0.0.1:0", env={"SUREFOOT_TOKEN": "t"})
    tell = {"id": "tell", "script": WRITES, "with": {"text": "${{ need.url }}"}}
    asks = {"id": "boss", "approval": {"message": "Pay?"}}
    with closing(Client(server.address, "t")) as client:
        client.publish(shell.folder / shell.flow("f", asks, on_needs_person=[tell]))
        client.run("f")
    link = (shell.folder / "told").read_text()
    assert urlsplit(link).port
    with urlopen(link) as page:
        assert "Pay?" in page.read().decode()


def test_a_timeline_has_a_success_and_its_undo_each_in_its_place(shell):
    work = {"script": "def main(): return 1"}
    steps = [{"id": it, **work, "undo": [{"id": f"un{it}", "transform": 2}]} for it in "ab"]
    file = shell.flow("f", *steps, {"id": "no", "fail": {"code": "no"}})
    case = f"flow: {file}\ncases:\n  - name: t\n    expect: {{status: success}}\n"
    case += "    mocks: {a: {output: 1}, b: {output: 1}}\n"
    (shell.folder / "f.test.yaml").write_text(case)
    told = shell.run("test", "f.test.yaml", status=1).stdout
    events = re.findall(r"  (a|b|no): (success|failed|undone)", told)
    assert [" ".join(event) for event in events] == [
        *("a success", "b success", "no failed", "b undone", "a undone")
    ]
