"""`surefoot run` and the commands around it, with no server."""

import json
import os
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.cli.shell import finish, read_until

ECHO = {"id": "echo", "transform": "${{ inputs }}"}
RAISES = {"id": "raises", "script": "def main():\n    raise ValueError('no luck')\n"}
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def suggested(output, word):
    """The arguments of the first command in `output` that has `word`."""
    lines = (line for line in output.splitlines() if line.startswith("  surefoot"))
    return next(shlex.split(line)[1:] for line in lines if word in line)


def test_the_report_of_a_run(shell):
    file = shell.flow("report", RAISES | {"continue_on_error": True}, ECHO)
    report = shell.json("run", file, "--input", "who=me", status=3)
    assert report["flow"] == "report"
    assert (report["draft"], report["status"]) == (1, "completed_with_errors")
    assert (report["output"], report["error"]) == ({"who": "me"}, None)
    failed = report["steps"][0]
    assert (failed["path"], failed["status"]) == ("raises", "failed_continued")
    assert failed["retry_ended"] == "not_safe_to_repeat"
    assert list(failed["error"])[:6] == [
        "code",
        "message",
        "stepId",
        "stepName",
        "attempt",
        "details",
    ]
    (attempt,) = failed["attempts"]
    assert (attempt["number"], attempt["error"]["code"]) == (1, "script_failed")
    assert re.fullmatch(TIME, attempt["started_at"])
    assert shell.leftovers() == []

    assert shell.json("show", report["id"]) == report
    del report["steps"]
    assert shell.json("runs") == [report]
    assert shell.json("runs", "--status", "failed") == []
    assert "Failed, the flow went on" in shell.run("show", report["id"]).stdout
    assert "no luck" in shell.run("show", report["id"], "--step", "raises").stdout


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (ECHO | {"stop_if": {"when": "true", "as": "skipped"}}, 0),
        ({"id": "no", "fail": {"code": "no", "message": "on purpose"}}, 1),
    ],
)
def test_the_exit_status_follows_the_run(shell, step, status):
    shell.run("run", shell.flow("ends", step), status=status)


def test_inputs_are_read_by_their_type_and_pass_exactly(shell):
    types = {"n": "integer", "zip": "string", "tags": "array", "kept": "string"}
    file = shell.flow(
        "typed",
        ECHO,
        inputs={name: {"type": type} for name, type in types.items()},
        output=["${{ inputs }}", "${{ vars.region }}"],
        vars={"region": "none"},
    )
    (shell.folder / "in.yaml").write_text("n: 1\r\nkept: größe\r\ntags: []\r\n", "utf-16")
    typed = [f"--input=n={2**80}", "--input=zip=01234", '--input=tags=["a=b"]', "--var=region=eu"]
    report = shell.json("run", file, "--inputs", "in.yaml", *typed)
    assert report["output"] == [
        {"n": 2**80, "kept": "größe", "tags": ["a=b"], "zip": "01234"},
        "eu",
    ]


def test_subflows_and_script_files_are_found_beside_the_flow(shell):
    (shell.folder / "answer.py").write_text("def main():\n    return 42\n")
    (shell.folder / "grpc.py").write_text("raise SystemExit('not the real grpc')\n")
    shell.flow("child", {"id": "answer", "script": {"file": "answer.py"}})
    assert shell.json("run", shell.flow("parent", {"id": "call", "flow": "child"}))["output"] == 42


def test_piped_output_is_plain_lines_and_data_stays_text(shell):
    script = "def main():\n    print('\\x1b[2J[red]hello')\n    return '\\x9b31m'\n"
    file = shell.flow("plain", {"id": "talk", "script": script})
    output = shell.run("run", file).stdout
    assert "talk | \\u001b[2J[red]hello\n" in output
    assert "talk: Succeeded" in output
    assert 'Output: "\\u009b31m"' in output
    assert "[red]hello" in shell.run("logs", shell.json("runs")[0]["id"]).stdout


def test_a_local_executor_that_starts_is_not_said_to_be_missing(shell):
    assert "Waiting for" not in shell.run("run", shell.flow("it", RAISES), status=1).stdout


def test_a_large_output_is_printed_whole(shell):
    body = {"id": "fill", "transform": "${{ String(item).repeat(1000000) }}"}
    file = shell.flow("large", {"id": "each", "loop": {"items": list(range(10)), "steps": [body]}})
    report = shell.json("run", file)
    assert report["output"] == [str(digit) * 1_000_000 for digit in range(10)]
    assert report["steps"][0]["output"]["length"] == 10


def test_a_run_that_needs_a_person_says_what_to_type(shell):
    file = shell.flow("ask", {"id": "boss", "approval": {"message": "Ship it?"}})
    output = shell.run("run", file, "--data", "my data", status=4).stdout
    assert "Ship it?" in output
    report = shell.json(*suggested(output, "approve"), "--by", "tester", "--comment", "yes")
    assert report["output"] == {"by": "tester", "comment": "yes"}


def test_a_suggested_command_keeps_the_settings_that_it_takes(shell):
    (shell.folder / "vault").mkdir()
    long = {"id": "long", "transform": "${{ 'x'.repeat(5000) }}"}
    file = shell.flow("ask", {"id": "boss", "approval": {}}, long)
    typed = ["--secrets", "vault", "--deny", "10.0.0.0/8", "--deny", "192.168.0.0/16"]
    approve = suggested(shell.run("run", file, *typed, status=4).stdout, "approve")
    assert approve[-len(typed) :] == typed
    show = shlex.split(shell.run(*approve).stdout.rpartition("for all of it: surefoot")[2])
    assert json.loads(shell.run(*show).stdout)["output"] == "x" * 5000


def test_start_only_records_a_run_and_watch_runs_it(shell):
    file = shell.flow("later", ECHO, inputs={"n": {"type": "integer"}})
    assert shell.run("publish", file).stdout == "later v1: published\n"
    started = shell.run("start", "later", "--input", "n=1")
    assert "Nothing will run it" in started.stderr
    run_id = started.stdout.strip()
    assert shell.json("show", run_id)["status"] == "queued"
    assert shell.json("watch", run_id)["output"] == {"n": 1}
    replayed = shell.json("replay", run_id)
    assert replayed["id"] != run_id
    assert replayed["output"] == {"n": 1}


def test_resume_goes_on_from_the_failure(shell):
    flag = shell.folder / "flag"
    file = shell.flow("again", {"id": "read", "script": f"main = lambda: open('{flag}').read()"})
    run_id = shell.json("run", file, status=1)["id"]
    flag.write_text("there")
    assert shell.json("resume", run_id)["output"] == "there"


def test_ctrl_c_cancels_the_run(shell):
    process = shell.spawn("run", shell.flow("stuck", shell.gated_step()))
    read_until(process.stdout, "at the gate")
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert "Cancelled" in finish(process, status=1).stdout
    assert shell.leftovers() == []


def test_ctrl_c_in_watch_leaves_the_run_as_it_is(shell):
    shell.run("publish", shell.flow("slow", ECHO | {"wait_after": "1h"}))
    run_id = shell.run("start", "slow").stdout.strip()
    process = shell.spawn("watch", run_id)
    read_until(process.stdout, "Waiting until")
    process.send_signal(signal.SIGINT)
    assert f"surefoot watch {run_id}" in finish(process, status=130).stderr
    assert shell.json("show", run_id)["status"] == "waiting"
    assert shell.json("cancel", run_id)["status"] == "cancelled"


def test_a_reader_that_leaves_does_not_stop_the_run(shell):
    process = shell.spawn("run", shell.flow("piped", shell.gated_step(), ECHO))
    read_until(process.stdout, "at the gate")
    process.stdout.close()
    shell.open_gate()
    assert (process.wait(), process.stderr.read()) == (0, "")
    assert shell.json("runs")[0]["status"] == "success"


def test_a_killed_run_is_reconciled_with_the_command_shown(shell):
    process = shell.spawn("run", shell.flow("killed", shell.gated_step()))
    read_until(process.stdout, "at the gate")
    shell.kill_all()
    run_id = shell.json("runs")[0]["id"]
    output = shell.run("watch", run_id, status=4).stdout
    assert [run["id"] for run in shell.json("runs", "--to-reconcile")] == [run_id]
    assert "--attempt" in suggested(output, "succeeded")
    shell.refusal("reconcile", run_id, "gated", "failed", "--attempt", "2")
    report = shell.json("reconcile", run_id, "gated", "succeeded", "--output", '{"sent": true}')
    assert (report["status"], report["output"]) == ("success", {"sent": True})


def test_a_second_run_takes_the_folder_over_when_the_first_ends(shell):
    first = shell.spawn("run", shell.flow("first", shell.gated_step("one")))
    read_until(first.stdout, "at the gate")
    second = shell.spawn("run", shell.flow("second", shell.gated_step("two"), ECHO))
    read_until(second.stdout, "at the gate")
    shell.open_gate("one")
    read_until(first.stderr, "Waiting for 1 attempt")
    shell.open_gate("two")
    finish(first)
    assert "echo: Succeeded" in finish(second).stdout
    assert shell.leftovers() == []


def test_runs_started_together_on_a_new_folder_all_work(shell):
    file = shell.flow("crowd", ECHO)
    processes = [shell.spawn("run", file, "--json", "--input", f"n={n}") for n in "123"]
    outputs = [json.loads(finish(process).stdout)["output"] for process in processes]
    assert outputs == [{"n": n} for n in "123"]


def test_the_quickstart(shell):
    demo = Path(__file__).parents[2] / "examples/quickstart/demo.py"
    first = shell.run(demo, program=sys.executable).stdout
    for shown in ("orders: Succeeded on attempt 3", "audit: Skipped", "Failed, the flow went on"):
        assert shown in first
    assert "From cache" not in first
    assert "total: From cache" in shell.run(demo, program=sys.executable).stdout
    assert shell.leftovers() == []
