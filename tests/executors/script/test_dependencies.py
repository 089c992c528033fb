import asyncio
import sys
import zipfile

import pytest

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.script.dependencies import find_block
from tests.executors.kit.caller import output

BLOCK = '# /// script\n# requires-python = ">=3.9"\n# dependencies = ["tiny"]\n# ///\n'
USES_TINY = f"{BLOCK}import tiny\ndef main(): return tiny.ANSWER\n"


@pytest.fixture(autouse=True)
def wheel(tmp_path, monkeypatch):
    """The only package that uv can find."""
    path = tmp_path / "tiny-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tiny.py", "ANSWER = 42")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"tiny-1.0.dist-info/{name}", text)
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{tmp_path}"]')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return path


async def test_dependencies_are_installed_once_and_reused(run, wheel):
    responses = await asyncio.gather(*(run(f"{USES_TINY}# {n % 2}") for n in range(4)))
    assert list(map(output, responses)) == [42] * 4
    assert sum(bool(response.log) for response in responses) == 1
    wheel.unlink()
    assert output(await run(f"{USES_TINY}# another script")) == 42
    assert "ModuleNotFoundError" in (await run("import tiny")).failure.message


async def test_a_failed_install_has_no_effect_and_is_not_remembered(run, wheel):
    hidden = wheel.rename(wheel.with_suffix(".hidden"))
    failure = (await run(USES_TINY)).failure
    assert (failure.code, failure.effect) == ("script_failed", pb.EFFECT_NONE)
    assert "tiny" in failure.message
    hidden.rename(wheel)
    assert output(await run(USES_TINY)) == 42


@pytest.mark.parametrize("line", ["dependencies = []", 'requires-python = ">=3.9"'])
async def test_the_executors_python_is_used_if_it_fits(run, line):
    code = f"# /// script\n# {line}\n# ///\nimport sys\ndef main(): return sys.version"
    assert output(await run(code)) == sys.version


@pytest.mark.parametrize(
    ("block", "problem"),
    [
        ('# /// script\n# requires-python = "<3"\n# dependencies = []\n# ///', "<3"),
        ("# /// script\n# dependencies = [\n# ///", "TOML"),
        ("# /// script\n# dependencies = []", "no closing"),
    ],
)
async def test_a_bad_block_names_its_fault(run, block, problem):
    failure = (await run(f"{block}\ndef main(): pass")).failure
    assert failure.effect == pb.EFFECT_NONE and problem in failure.message


def test_a_block_is_found_however_the_file_was_saved():
    assert find_block("\ufeff" + USES_TINY.replace("\n", " \r\n")) == BLOCK
