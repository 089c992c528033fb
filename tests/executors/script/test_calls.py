import json

import pytest

from surefoot.v1 import executor_pb2 as pb
from tests.executors.kit.caller import output


@pytest.mark.parametrize("prefix", ["", "async ", "\ufeff# -*- coding: latin-1 -*-\r\n"])
async def test_data_crosses_unchanged(run, prefix):
    value = {"z": 10**5000, "a": "\0\n\ud800é😀\u2028", "big": "x" * 10**7}
    result = output(await run(f"{prefix}def main(value): return [value, 'é']", value=value))
    assert result == [value, "é"] and list(result[0]) == list(value)


async def test_the_output_is_converted(run):
    code = """
import dataclasses, datetime, decimal
@dataclasses.dataclass
class Bill:
    due: "datetime.date"
    sums: tuple
def main(): return Bill(datetime.date(2030, 1, 2), (decimal.Decimal("1.10"),))
if __name__ == "__main__": raise SystemExit
"""
    assert output(await run(code)) == {"due": "2030-01-02", "sums": [1.10]}


@pytest.mark.parametrize(
    ("value", "code"), [("{1}", "invalid_output"), ("'x' * 2**25", "result_too_large")]
)
async def test_an_unusable_output(run, value, code):
    assert (await run(f"def main(): return {value}")).success.unusable_output.code == code


async def test_an_exception_has_the_scripts_own_traceback(caller):
    code = "def inner():\n    raise KeyError('k')\nasync def main():\n    inner()"
    failure = (await caller.run({"code": code, "file": "job.py"})).failure
    assert (failure.code, failure.effect) == ("script_failed", pb.EFFECT_POSSIBLE)
    assert failure.message == "KeyError: 'k'"
    details = json.loads(failure.details_json)
    assert details["type"] == "KeyError"
    assert [line for line in details["traceback"].splitlines()[1:-1] if "^" not in line] == [
        '  File "job.py", line 4, in main',
        "    inner()",
        '  File "job.py", line 2, in inner',
        "    raise KeyError('k')",
    ]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os\ndef main(): os._exit(0)", "exited with status 0"),
        ("import os\ndef main(): os.kill(os.getpid(), 9)", "signal 9"),
        ("import sys\ndef main(): sys.exit(3)", "SystemExit: 3"),
        ("def main(): return len(bytearray(2**29))", "limit of 256 MiB"),
        ("def main(x=1): return len(x)", "TypeError"),
        ("import not_installed", "PEP 723"),
        ("def mian(): pass", "no function named 'main'"),
        ("def main(:", "SyntaxError"),
    ],
)
async def test_script_failed(run, code, message):
    for _ in range(2):
        failure = (await run(code)).failure
        assert (failure.code, failure.effect) == ("script_failed", pb.EFFECT_POSSIBLE)
        assert message in failure.message


@pytest.mark.parametrize(
    ("inputs", "code", "name"),
    [
        ({"a": 1}, "missing_input", "b"),
        ({"a": 1, "typo": 1}, "missing_input", "b"),
        ({"a": 1, "b": 1, "d": 1}, "invalid_input", "d"),
    ],
)
async def test_inputs_that_do_not_fit(run, inputs, code, name):
    failure = (await run("def main(a, *, b, c=1): pass", **inputs)).failure
    assert (failure.code, failure.effect) == (code, pb.EFFECT_NONE)
    assert json.loads(failure.details_json) == {"input": name}


async def test_all_that_is_printed_is_logged_in_order(run):
    code = r"""
import ctypes, os, subprocess, sys
def main():
    print("python é")
    print("stderr", file=sys.stderr)
    subprocess.run(["echo", "output 666"])
    ctypes.CDLL(None).puts(b"from C")
    os.write(1, b"\xff unfinished")
    return sys.stdin.read()
"""
    for _ in range(2):
        response = await run(code)
        assert output(response) == ""
        texts = [line.text for line in response.log]
        assert texts == ["python é", "stderr", "output 666", "from C", "\ufffd unfinished"]


async def test_a_flood_of_output_keeps_its_end(run):
    response = await run("def main():\n    print('x' * 10**7)\n    print('end')\n    return 1")
    assert (output(response), response.log[-1].text) == (1, "end")


async def test_forks_of_the_script_cannot_answer_for_it(run):
    code = "import os\ndef main(n):\n    if not os.fork(): return 0\n    os.wait()\n    return n"
    assert [output(await run(code, n=n)) for n in (1, 2)] == [1, 2]


async def test_multiprocessing_finds_the_scripts_functions(run):
    code = """
import multiprocessing
def double(n): return 2 * n
def main():
    with multiprocessing.get_context("fork").Pool(2) as pool: return pool.map(double, [1, 2])
"""
    assert output(await run(code)) == [2, 4]


async def test_surefoots_variables_are_withheld(run, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", "hunter2")
    monkeypatch.setenv("OTHER", "kept")
    seen = output(await run("import os\ndef main(): return dict(os.environ)"))
    assert seen["OTHER"] == "kept" and not any(name.startswith("SUREFOOT_") for name in seen)
