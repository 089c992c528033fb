"""An orchestrator and two executors, each in a network namespace, over mutual TLS."""

import json
import os
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from tests.cli.shell import SUREFOOT, finish, read_until
from tests.service.rig import Authority, loop, tls_options
from tests.services.polling import eventually
from tests.services.programs import program

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make namespaces")

NETWORKS = {"east": "10.77.1", "west": "10.77.2"}

# Leaves a line as its side effect, and then works until the gate is there.
SCRIPT = """\
import os, time
def main(journal, gate, n):
    with open(journal, "a") as file:
        file.write(f"{n} {os.environ['WHERE']}\\n")
    while not os.path.exists(gate):
        time.sleep(0.02)
    return os.environ["WHERE"]
"""


def ip(command):
    subprocess.run([program("ip"), *command.split()], check=True)


@pytest.fixture
def hosts():
    """By name, the namespaces of a hub and of the two hosts that have a link to it."""
    prefix = f"surefoot-{uuid.uuid4().hex[:8]}"
    names = {name: f"{prefix}-{name}" for name in ("hub", *NETWORKS)}
    with ExitStack() as made:
        for namespace in names.values():
            ip(f"netns add {namespace}")
            made.callback(ip, f"netns delete {namespace}")
            ip(f"-n {namespace} link set lo up")
        for name, network in NETWORKS.items():
            ip(f"-n {names['hub']} link add {name} type veth peer name hub netns {names[name]}")
            for host, link, number in (("hub", name, 1), (name, "hub", 2)):
                ip(f"-n {names[host]} address add {network}.{number}/24 dev {link}")
                ip(f"-n {names[host]} link set {link} up")
        yield names


async def test_an_executor_is_cut_off_in_mid_run(hosts, shell, tmp_path):
    authority = Authority(tmp_path / "tls")
    shell.env |= {"SUREFOOT_TOKEN": "for-people", "SUREFOOT_EXECUTOR_TOKEN": "for-executors"}

    def on(host, *arguments):
        command = ("netns", "exec", hosts[host], SUREFOOT, *arguments)
        return shell.spawn(*command, program="ip", env={"WHERE": host})

    addresses, executors = [], []
    for name, network in NETWORKS.items():
        addresses.append(f"--executor={network}.2:7710")
        tls = tls_options(authority.issue(f"{network}.2"))
        executors.append(on(name, "executor", "script", "--listen=0.0.0.0:7710", *tls))
    for executor in executors:
        read_until(executor.stdout, "listening on")
    own = authority.issue("10.77.1.1")
    tls = *tls_options(own), *tls_options(own, "--executor-tls")
    server = on(
        "hub", "serve", "--listen=0.0.0.0:7700", "--lease=4s", "--grace=1s", *addresses, *tls
    )
    read_until(server.stdout, "Listening on")
    remote = "--json", "--server=10.77.1.1:7700", *tls_options(authority.issue("operator"))

    def ask(*arguments, status=0):
        return json.loads(finish(on("east", *arguments, *remote), status).stdout)

    def effects(name):
        return sorted((tmp_path / name).read_text().splitlines())

    async def start(name, **declared):
        (tmp_path / name).touch()
        given = {
            "journal": str(tmp_path / name),
            "gate": str(tmp_path / "gate"),
            "n": "${{ item }}",
        }
        body = {"id": "work", "script": SCRIPT, "with": given, **declared}
        ask("publish", shell.flow(name, loop(4, body, mode="parallel")))
        run_id = ask("start", name)["id"]
        await eventually(lambda: len(effects(name)) == 4)
        in_west = [line.split()[0] for line in effects(name) if line.endswith("west")]
        assert len(in_west) == 2
        return run_id, effects(name), in_west

    await eventually(lambda: {each["status"] for each in ask("executors")["executors"]} == {"up"})
    safe, safe_before, safe_in_west = await start("safe", idempotent=True)
    unsafe, unsafe_before, unsafe_in_west = await start("unsafe")
    ip(f"-n {hosts['west']} link set hub down")
    (tmp_path / "gate").touch()

    assert ask("watch", safe)["output"] == ["east"] * 4
    assert effects("safe") == sorted(safe_before + [f"{n} east" for n in safe_in_west])
    undecided = [
        each["path"] for each in ask("watch", unsafe, status=4)["steps"] if each["undecided"]
    ]
    assert undecided == [f"work[{n}]" for n in unsafe_in_west]
    assert effects("unsafe") == unsafe_before

    ip(f"-n {hosts['west']} link set hub up")  # What west did comes in late, and settles them.
    await eventually(lambda: ask("show", unsafe)["status"] == "success")
    assert effects("unsafe") == unsafe_before
