"""Each script must print, write, return and exit the same as under plain `python`."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from surefoot.v1 import executor_pb2 as pb
from tests.executors.kit.caller import output

CALLS = 2
# What the script's author would write to run it by hand.
GUARD = """
if __name__ == "__main__":
    import json, os, pathlib
    pathlib.Path(os.environ["RESULT"]).write_text(json.dumps(main()))
"""
SCRIPTS = {
    "variables": "seen = []\nprint('top')\ndef main(to=[]):\n to.append(1)\n seen.append(1)\n"
    " return seen, to",
    "folder and environment": """
import os
def main():
    before = os.environ.get("MODE"), os.umask(0o077)
    os.environ["MODE"] = "changed"
    os.makedirs("out", exist_ok=True)
    os.chdir("out")
    open("here", "a").write("x")
    return before
""",
    "unclosed file": """
import csv
out = csv.writer(open("report.csv", "a"))
def main(): out.writerow([1, "paid"])
""",
    "file in a cycle": """
class Report:
    def __init__(self): self.me, self.file = self, open("report", "a")
report = Report()
def main(): report.file.write("row")
""",
    "file that a library holds": """
import json
def main():
    json.kept = open("kept", "a")
    json.kept.write("row")
""",
    "exit handlers": """
import atexit, weakref
atexit.register(lambda: open("exit", "a").write("bye"))
def main(): weakref.finalize(main, print, "finalized")
""",
    "thread": """
import threading
def later():
    threading.main_thread().join()
    with open("late", "a") as file: file.write("done")
def main(): threading.Thread(target=later).start()
""",
    "thread pool": """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
pool = ThreadPoolExecutor()
def main(): pool.submit(Path("pooled").write_text, "done")
""",
    "temporary folder": """
import tempfile
folder = tempfile.TemporaryDirectory(dir=".")
def main(): open(folder.name + "/scratch", "w").close()
""",
    "logging": """
import logging, logging.handlers
logging.basicConfig(level="INFO", format="%(message)s")
log = logging.getLogger("job")
log.addHandler(logging.handlers.MemoryHandler(100, target=logging.FileHandler("job.log")))
def main(): log.info("once")
""",
    "uncommitted transaction": """
import sqlite3
db = sqlite3.connect("file.db", timeout=0)
def main():
    db.execute("create table if not exists t (a)")
    db.execute("insert into t values (1)")
    return db.execute("select count(*) from t").fetchone()
""",
    "settings of the standard library": """
import decimal, random, signal, socket, sys
def main():
    before = [decimal.getcontext().prec, socket.getdefaulttimeout(), sys.getrecursionlimit(),
              "mine" in sys.path, signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL,
              random.random() == random.Random(1).random()]
    decimal.getcontext().prec = 3
    socket.setdefaulttimeout(1), sys.setrecursionlimit(300), sys.path.append("mine")
    signal.signal(signal.SIGUSR1, print), random.seed(1)
    return before
""",
    "redirected output": """
import sys
def main():
    print("shown")
    sys.stdout = open("out.txt", "a")
    print("written")
""",
    "own name": """
import inspect, os, pickle
class Row: pass
def main():
    row = pickle.loads(pickle.dumps(Row()))
    return os.path.basename(__file__), type(row) is Row, inspect.getsource(Row)
""",
    "included files": """
import helper, pathlib
def main():
    beside = pathlib.Path(__file__).with_name("rates.bin")
    return helper.count(), list(beside.read_bytes()), list(open("rates.bin", "rb").read())
""",
    "exception": "out = open('partial', 'a')\ndef main():\n out.write('row')\n raise KeyError",
    "exit with 0": "import sys\ndef main():\n print('nothing to do')\n sys.exit()",
    "exit with 3": "import sys\ndef main(): sys.exit(3)",
    "failed exit": "import atexit, os\natexit.register(os._exit, 4)\ndef main(): pass",
} | {
    f"multiprocessing by {method}": f"""
import multiprocessing
def square(x): return x * x
def main():
    with multiprocessing.get_context({method!r}).Pool(1) as pool: return pool.map(square, [1, 2, 3])
"""
    for method in (None, "spawn", "forkserver")
}
HELPER = "calls = []\ndef count():\n    calls.append(1)\n    return len(calls)\n"


def files_in(folder):
    paths = (it for it in folder.rglob("*") if it.is_file() and "__pycache__" not in it.parts)
    return {str(it.relative_to(folder)): it.read_bytes() for it in paths}


async def under_python(folder, result):
    result.write_text("null")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-u", "job.py"),
        cwd=folder,
        env=os.environ | {"RESULT": str(result)},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    printed, _ = await process.communicate()
    if process.returncode:
        return "failed"
    return json.loads(result.read_text()), printed.decode().splitlines()


async def under_surefoot(caller, config):
    response = await caller.run(config)
    if response.HasField("failure"):
        assert response.failure.effect == pb.EFFECT_POSSIBLE
        return "failed"
    return output(response), [line.text for line in response.log]


@pytest.mark.parametrize("name", SCRIPTS)
async def test_a_script_does_what_it_does_under_python(caller, tmp_path, monkeypatch, name):
    config = {"code": SCRIPTS[name] + GUARD, "file": "job.py"}
    given = {"job.py": config["code"].encode()}
    if name == "included files":
        config["files"] = {"helper.py": HELPER, "rates.bin": {"base64": "/wA="}}
        given |= {"helper.py": HELPER.encode(), "rates.bin": b"\xff\0"}
    plain, ours = tmp_path / "plain", tmp_path / "ours"
    plain.mkdir(), ours.mkdir()
    for path, content in given.items():
        (plain / path).write_bytes(content)
    monkeypatch.chdir(ours)
    for _ in range(CALLS):
        expected = await under_python(plain, tmp_path / "result")
        assert (expected == "failed") == (name in ("exception", "exit with 3", "failed exit"))
        assert await under_surefoot(caller, config) == expected
        assert files_in(Path(ours)) | given == files_in(plain)
