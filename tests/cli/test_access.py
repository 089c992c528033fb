"""Tokens, the audit trail, and what a program passes to `start`."""

import json
import subprocess

from tests.cli.shell import finish


def test_a_caller_starts_and_finds_its_run_until_it_is_revoked(shell):
    nap = {"id": "nap", "transform": "${{ inputs.n }}", "wait_after": "1h"}
    server = shell.serve()
    shell.run("publish", shell.flow("order", nap, inputs={"n": {"type": "integer"}}))
    made = shell.json("token", "create", "shop", "--role=caller", "--flow=order", "--expires=1d")
    shop = {"SUREFOOT_TOKEN": made["token"], "SUREFOOT_SERVER": server.address}

    start = "start", "order", "--label=order=4711", "--request-id=1", "--version=1", "--json"
    starting = shell.spawn(
        *start, "--inputs", "-", "--wait-timeout=100ms", env=shop, stdin=subprocess.PIPE
    )
    starting.stdin.write("n: 7")
    run = json.loads(finish(starting, status=5).stdout)
    assert (run["inputs"], run["token"]) == ({"n": 7}, "shop")
    found = shell.json("runs", "--label=order=4711", "--since=1h", "--until=2999-01-01", env=shop)
    assert [each["id"] for each in found] == [run["id"]]
    assert shell.refusal("cancel", run["id"], env=shop)["code"] == "forbidden"

    shell.run("token", "revoke", "shop")
    assert shell.refusal("whoami", env=shop)["code"] == "unauthenticated"
    trail = [(each["by"], each["action"]) for each in shell.json("audit", "--limit=2")]
    assert trail == [("admin", "revoke_token"), ("shop", "start")]


def test_a_given_token_is_the_one_used_in_the_folder(shell):
    shell.run("publish", shell.flow("order", {"id": "a", "transform": 1}))
    shop = shell.json("token", "create", "shop", "--role=caller")["token"]
    assert shell.json("whoami", "--token", shop)["name"] == "shop"
    assert shell.json("whoami", env={"SUREFOOT_TOKEN": "of-a-stopped-server"})["name"] == "admin"

    shell.serve()
    own = (shell.folder / ".surefoot/token").read_text()
    assert shell.json("whoami", "--token", shop)["name"] == "shop"
    assert shell.refusal("audit", env={"SUREFOOT_TOKEN": shop})["code"] == "forbidden"
    assert shell.json("whoami", env={"SUREFOOT_TOKEN": own})["name"] == "admin"
    assert shell.refusal("whoami", "--token", "wrong")["code"] == "unauthenticated"
