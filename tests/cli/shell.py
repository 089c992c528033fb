"""Runs `surefoot` the way a user does: as a process, in a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

SUREFOOT = Path(sys.executable).with_name("surefoot")

# Says that it has begun, then waits for the test to write to the named pipe.
GATED_SCRIPT = """\
def main(gate):
    print("at the gate")
    with open(gate) as pipe:
        return pipe.read()
"""


class Shell:
    def __init__(self, folder):
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SUREFOOT_")}
        self.env = inherited | {"STARTED_BY_TEST": str(folder)}
        self._processes = []

    def spawn(self, *arguments, env=None, cwd=None, program=SUREFOOT, **streams):
        process = subprocess.Popen(
            [program, *arguments],
            cwd=cwd or self.folder,
            env=self.env | (env or {}),
            text=True,
            start_new_session=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )
        self._processes.append(process)
        return process

    def run(self, *arguments, status=0, **options):
        return finish(self.spawn(*arguments, **options), status)

    def json(self, *arguments, status=0, **options):
        return json.loads(self.run(*arguments, "--json", status=status, **options).stdout)

    def refusal(self, *arguments, **options):
        """The first problem of a command that must be refused."""
        return self.json(*arguments, status=2, **options)["problems"][0]

    def serve(self, *arguments, listen="127.0.0.1:0", **options):
        """Starts a server, and returns its process with `address` set."""
        with (self.folder / "serve.log").open("a") as log:
            places = ("--listen", listen, "--http", "127.0.0.1:0")
            process = self.spawn("serve", "--json", *places, *arguments, stderr=log, **options)
        announcement = process.stdout.readline()
        assert '"address"' in announcement, announcement + (self.folder / "serve.log").read_text()
        process.address = json.loads(announcement)["address"]
        return process

    def flow(self, name, *steps, **keys):
        file = f"{name}.yaml"
        (self.folder / file).write_text(json.dumps({"name": name, "steps": steps, **keys}))
        return file

    def gated_step(self, id="gated"):
        os.mkfifo(self.folder / id)
        return {"id": id, "script": GATED_SCRIPT, "with": {"gate": str(self.folder / id)}}

    def open_gate(self, id="gated"):
        (self.folder / id).write_text("through")

    def leftovers(self):
        """The live processes that descend from this shell's commands."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STARTED_BY_TEST") == str(self.folder):
                    found.append(process)
        return found

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
        self.kill_all()

    def kill_all(self):
        """As a power cut would. Local executors outlive an orchestrator that is killed alone."""
        for process in self.leftovers():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def finish(process, status=0):
    """Waits for a command. No command may ever print a traceback of its own."""
    stdout, stderr = process.communicate(timeout=90)
    assert "Traceback" not in (stderr or ""), stderr
    assert process.returncode == status, f"{stdout}\n{stderr}"
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"the output ended without {text!r}:\n{seen}"
        seen += line
    return seen
