"""`surefoot serve`, and commands that go through it."""

import json
import signal
import stat

import trustme

from tests.cli.shell import finish, read_until

ECHO = {"id": "echo", "transform": "${{ inputs }}"}


def test_commands_reach_the_server_by_folder_or_by_address(shell):
    server = shell.serve()
    file = shell.flow("echo", ECHO)
    assert shell.json("publish", file)[0]["created"]
    assert [flow["name"] for flow in shell.json("flows", "--server", server.address)] == ["echo"]
    token = (shell.folder / ".surefoot/token").read_text()
    remote = {"SUREFOOT_SERVER": server.address, "SUREFOOT_TOKEN": token, "SUREFOOT_DATA": "none"}
    assert shell.json("start", "echo", "--wait", env=remote)["status"] == "success"
    assert not (shell.folder / "none").exists()
    shell.run("run", shell.flow("script", {"id": "a", "script": "def main(): 1"}))
    assert "local:script" in shell.run("executors").stdout

    wrong = shell.refusal("runs", env=remote | {"SUREFOOT_TOKEN": "wrong"})
    assert wrong["code"] == "unauthenticated"
    assert "no effect" in shell.refusal("run", file, "--deny", "127.0.0.2")["message"]
    again = shell.refusal("serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
    assert again["code"] == "data_in_use"

    server.terminate()
    finish(server)
    assert shell.leftovers() == []
    assert all(json.loads(line) for line in (shell.folder / "serve.log").read_text().splitlines())


def test_sigterm_drains_and_the_watcher_finishes_the_run(shell):
    server = shell.serve()
    watcher = shell.spawn("run", shell.flow("drained", shell.gated_step(), ECHO))
    read_until(watcher.stdout, "at the gate")
    server.terminate()
    shell.open_gate()
    finish(server)
    finish(watcher)
    report = shell.json("show", shell.json("runs")[0]["id"])
    assert (report["steps"][0]["output"], len(report["steps"][0]["attempts"])) == ("through", 1)


def test_a_second_signal_stops_waiting(shell):
    server = shell.serve()
    watcher = shell.spawn(
        "run", shell.flow("stuck", shell.gated_step()), "--server", server.address
    )
    read_until(watcher.stdout, "at the gate")
    server.send_signal(signal.SIGTERM)
    server.send_signal(signal.SIGINT)
    finish(server)


def test_a_backup_is_private_usable_and_never_overwrites(shell):
    run_id = shell.json("run", shell.flow("echo", ECHO))["id"]
    (shell.folder / "restored").mkdir()
    copy = shell.folder / "restored/surefoot.db"
    assert shell.json("backup", copy)["bytes"] == copy.stat().st_size
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert shell.refusal("backup", copy)["code"] == "file_exists"
    assert list(copy.parent.iterdir()) == [copy]
    assert shell.json("show", run_id, "--data", "restored")["status"] == "success"


def test_tls(shell):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(shell.folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        shell.folder / "server.pem"
    )
    server = shell.serve("--tls-cert", "server.pem", "--tls-key", "server.pem")
    assert shell.json("runs", "--server", server.address, "--tls-ca", "ca.pem") == []
    assert shell.json("runs", "--tls-ca", "ca.pem") == []
    assert "cannot read" in shell.refusal("runs", "--tls-ca", "missing.pem")["message"]
