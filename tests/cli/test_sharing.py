"""A command's secrets, variables and working folder apply, or it waits or is refused."""

import json

import pytest

from tests.cli.shell import SUREFOOT, finish, read_until

PRODUCTION = {"SUREFOOT_SECRET_KEY": "production-key", "SUREFOOT_VAR_ENV": "production"}
STAGING = {"SUREFOOT_SECRET_KEY": "staging-key", "SUREFOOT_VAR_ENV": "staging"}
LOOKS = {
    "id": "looks",
    "script": "import os\ndef main(key, env):\n"
    "    return [key[0], env, os.environ.get('REGION'), os.getcwd()]\n",
    "with": {"key": "${{ secrets.KEY }}", "env": "${{ vars.ENV }}"},
}
ECHO = {"id": "echo", "transform": "${{ vars.ENV }}"}


def flow(shell, *steps):
    return shell.folder / shell.flow("it", *steps, vars={"ENV": "none"})


def hold_the_folder(shell, *arguments):
    first = shell.spawn("run", shell.flow("first", shell.gated_step()), *arguments, env=PRODUCTION)
    read_until(first.stdout, "at the gate")
    return first


def test_commands_that_differ_wait_and_each_gets_its_own(shell):
    here, there = shell.folder, shell.folder / "there"
    there.mkdir()
    first, file = hold_the_folder(shell), flow(shell, LOOKS)
    usual = ["p", "production", None, str(here)]
    cases = {
        "SUREFOOT_SECRET_KEY, SUREFOOT_VAR_ENV": (STAGING, here, ["s", "staging", *usual[2:]]),
        "SUREFOOT_VAR_ENV": (
            {"SUREFOOT_SECRET_KEY": "production-key"},
            here,
            ["p", "none", *usual[2:]],
        ),
        "REGION": (PRODUCTION | {"REGION": "eu"}, here, [*usual[:2], "eu", str(here)]),
        "the working folder": (PRODUCTION, there, [*usual[:3], str(there)]),
        "--deny": (PRODUCTION | {"SUREFOOT_DENY": "127.0.0.2"}, here, usual),
    }
    waiting = []
    for reason, (env, cwd, expected) in cases.items():
        process = shell.spawn("run", file, "--json", "--data", here / ".surefoot", env=env, cwd=cwd)
        assert f"differs in {reason}." in read_until(process.stderr, "Waiting for another")
        waiting.append((process, expected))
    assert "production" not in (here / ".surefoot/owner").read_text()
    another_terminal = PRODUCTION | {"TMUX_PANE": "%9", "SHLVL": "7"}
    assert shell.json("run", file, env=another_terminal)["output"] == usual
    shell.open_gate()
    finish(first)
    for process, expected in waiting:
        assert json.loads(finish(process).stdout)["output"] == expected


def test_another_terminal_can_read_record_and_cancel_but_not_move_another_run(shell):
    first = hold_the_folder(shell)
    held = shell.json("runs")[0]["id"]
    shell.run("publish", flow(shell, ECHO))
    recorded = shell.run("start", "it", env={"SUREFOOT_VAR_ENV": "production"}).stdout.strip()
    commands = ["start", "it"], ["watch", recorded], ["logs", "-f", recorded]
    others = [shell.spawn(*command, env=STAGING) for command in commands]
    for process in others:
        read_until(process.stderr, "Waiting for another")
    assert shell.json("cancel", held)["status"] == "cancelled"
    finish(first, status=1)
    later, *_ = [finish(process).stdout.strip() for process in others]
    assert shell.json("watch", later)["output"] == "staging"


def test_a_command_that_a_step_starts_does_not_wait_for_that_step(shell):
    inner = shell.flow("inner", {"id": "a", "transform": "inside"})
    script = (
        "import json, subprocess\ndef main(command):\n"
        "    return json.loads(subprocess.check_output(command))['output']\n"
    )
    command = [str(SUREFOOT), "run", inner, "--json"]
    outer = shell.flow("outer", {"id": "a", "script": script, "with": {"command": command}})
    assert shell.json("run", outer, env=PRODUCTION)["output"] == "inside"


@pytest.fixture
def server(shell):
    return shell.serve(env=PRODUCTION)


def test_a_server_is_not_used_in_place_of_a_commands_own_values(shell, server):
    file = flow(shell, ECHO)
    run_id = shell.json("run", file, "--publish")["id"]
    for command in (["run", file], ["start", "it"], ["replay", run_id], ["resume", run_id]):
        problem = shell.refusal(*command, env=STAGING)
        assert problem["code"] == "other_context"
        assert problem["message"].startswith("SUREFOOT_SECRET_KEY, SUREFOOT_VAR_ENV would have")
    more = dict.fromkeys(("SUREFOOT_SECRET_NEW", "SUREFOOT_VAR_NEW", "SUREFOOT_SECRETS"), "x")
    problem = shell.refusal("run", file, env=PRODUCTION | more)
    assert problem["message"].startswith(f"{', '.join(more)} would have")
    assert len(shell.json("runs", env=STAGING)) == 1

    (shell.folder / ".surefoot/secrets").mkdir()
    (shell.folder / ".surefoot/secrets/NEW").write_text("x\n")
    same = PRODUCTION | {"SUREFOOT_SECRET_NEW": "x", "SUREFOOT_SERVER": server.address}
    assert shell.json("run", file, env=same)["output"] == "production"
    token = (shell.folder / ".surefoot/token").read_text()
    remote = same | {"SUREFOOT_DATA": "none", "SUREFOOT_TOKEN": token}
    assert shell.refusal("run", file, env=remote)["code"] == "other_context"


def test_a_file_is_not_run_in_a_servers_folder_unasked(shell, server):
    there = shell.folder / "there"
    there.mkdir()
    elsewhere = {"cwd": there, "env": {"SUREFOOT_DATA": str(shell.folder / ".surefoot")}}
    assert shell.json("run", flow(shell, ECHO), **elsewhere)["status"] == "success"
    file = flow(shell, LOOKS)
    assert f"start at {shell.folder}," in shell.refusal("run", file, **elsewhere)["message"]
    accepted = shell.json("run", file, "--server", server.address, **elsewhere)
    assert accepted["output"][3] == str(shell.folder)


def test_a_wrong_token_is_not_taken_for_other_values(shell):
    shell.serve(env=PRODUCTION | {"SUREFOOT_TOKEN": "right"})
    file = flow(shell, ECHO)
    wrong = shell.refusal("run", file, env=PRODUCTION | {"SUREFOOT_TOKEN": "wrong"})
    assert wrong["code"] == "unauthenticated"
    differs = shell.refusal("run", file, env=STAGING | {"SUREFOOT_TOKEN": "right"})
    assert differs["code"] == "other_context"
