"""A write that is not kept, or that would go to the wrong file, fails the step."""

from pathlib import Path

import pytest

from tests.executors.kit.caller import output

needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.mark.parametrize(
    "change",
    [
        "open('n.txt', 'a').write('2')",
        "open('./n.txt', mode='r+').write('2')",
        "pathlib.Path('n.txt').resolve().write_text('2')",
        "os.open('n.txt', os.O_WRONLY | os.O_TRUNC)",
        "open('new', 'w').close(); os.replace('new', 'n.txt')",
        "os.truncate('n.txt', 0)",
        "pathlib.Path('n.txt').unlink()",
    ],
)
async def test_a_change_to_an_included_name_fails(caller, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "n.txt").write_text("source")
    code = f"import os, pathlib\ndef main(change):\n if change: {change}\n"
    config = {"code": code + " return open('n.txt').read()", "files": {"n.txt": "1"}}
    response = await caller.run(config, {"change": True})
    message = response.failure.message or response.success.unusable_output.message
    assert "n.txt" in message
    assert "included" in message
    assert (tmp_path / "n.txt").read_text() == "source"
    assert output(await caller.run(config, {"change": False})) == "1"


@needs_full_device
@pytest.mark.parametrize(
    "code",
    [
        "def main():\n f = open('/dev/full', 'w'); f.write('x'); return 1",
        "f = open('/dev/full', 'r+b')\ndef main(): f.write(b'x')",
        "def main(): open('/dev/full', 'wb').write(b'x')",
        "import pathlib\ndef main(): pathlib.Path('/dev/full').open('a').write('x')",
        "import json\ndef main():\n json.kept = open('/dev/full', 'w'); json.kept.write('x')",
        "import atexit\nf = open('/dev/full', 'w')\ndef main(): atexit.register(f.write, 'x')",
        "import sys\ndef main():\n f = open('/dev/full', 'w'); f.write('x'); sys.exit()",
    ],
)
async def test_a_file_left_open_that_cannot_be_flushed_fails(run, code):
    message = (await run(code)).failure.message
    assert "'/dev/full'" in message
    assert "No space left on device" in message


@needs_full_device
async def test_a_failed_write_that_the_script_handles_is_no_failure(run):
    code = "def main():\n try:\n  with open('/dev/full', 'w') as f: f.write('x')\n"
    assert output(await run(code + " except OSError: return 'full'")) == "full"
