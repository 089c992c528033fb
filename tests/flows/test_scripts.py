import json

import pytest

from surefoot import publishing
from surefoot_server.flows import load_flow, read_flow_file
from tests.flows.building import flow, problem, problems, step, words

MAIN = "def main(): ...\n"


@pytest.mark.parametrize(
    ("rest", "line"),
    [
        ("main()", 2),
        ("import asyncio\nasyncio.run(main())", 3),
        ("try:\n  print(main())\nexcept OSError: ...", 3),
        ("if True: result = main()", 2),
        ("def a(): b()\ndef b(): a(), main()\na()", 4),
    ],
)
def test_a_script_that_calls_its_own_main_is_refused(rest, line):
    found = problem(step(script=MAIN + rest))
    assert f"line {line} " in found.message and "twice" in found.message


@pytest.mark.parametrize(
    "rest",
    [
        "if __name__ == '__main__': main()",
        "__name__ == '__main__' and main()",
        "def unused(): main()",
        "again = lambda: main()",
        "def timed(main): main()\ntimed(print)",
        "import other\nother.main()",
    ],
)
def test_a_call_that_loading_does_not_make_is_accepted(rest):
    assert not flow(step(script=MAIN + rest)).warnings


def test_a_stored_script_that_calls_its_main_still_loads():
    assert load_flow({"name": "f", "steps": [{"id": "a", "script": MAIN + "main()"}]}).steps


@pytest.fixture
def read(tmp_path):
    def read(script, files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        document = {"name": "f", "steps": [{"id": "a", "script": script}]}
        (tmp_path / "f.json").write_text(json.dumps(document))
        return read_flow_file(tmp_path / "f.json")

    return read


def test_included_files_are_part_of_the_version_and_the_cache_key(read):
    script = {"code": MAIN, "include": ["a.csv", "b.bin"]}
    first = read(script, {"a.csv": "\ufeffé\r\n", "b.bin": b"\xff"})
    second = read(script, {"b.bin": b"\xfe"})
    assert first.document != second.document
    assert first.steps[0].fingerprint != second.steps[0].fingerprint
    files = {"a.csv": "\ufeffé\r\n", "b.bin": {"base64": "/w=="}}
    assert load_flow(first.document).steps[0].body.config.value == {"code": MAIN, "files": files}


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        ({"code": MAIN, "include": ["absent.py"]}, "No such file"),
        ({"code": MAIN, "include": ["lib"]}, "Is a directory"),
        ({"code": MAIN, "include": ["/a.py"]}, "absolute"),
        ({"code": MAIN, "include": ["a\0"]}, "cannot be read"),
        ({"code": MAIN, "include": "lib/job.py"}, "a list of paths"),
        ({"code": MAIN, "include": ["big"]}, "4 MiB"),
        ({"code": MAIN, "files": {"a": ""}}, "`include`"),
        ({"include": ["lib/job.py"]}, "needs `file`"),
        ({"code": "from lib.job import main", "include": ["lib/job.py"]}, "twice"),
    ],
)
def test_faults_in_include(read, script, advice):
    [found] = problems(read, script, {"lib/job.py": MAIN + "main()", "big": "x" * 5 * 2**20})
    assert advice in words(found)


@pytest.mark.parametrize(
    ("script", "left_out"),
    [
        (f"import helper, json, requests\n{MAIN}", "helper.py"),
        (f"from lib import a\n{MAIN}", "lib/__init__.py, lib/a.py"),
        ({"file": "jobs/job.py"}, "jobs/near.py"),
        (
            {"code": f"import lib.a\n{MAIN}", "include": ["./lib/__init__.py", "lib/a.py"]},
            "lib/b.py",
        ),
    ],
)
def test_include_is_suggested(read, script, left_out):
    files = dict.fromkeys(
        ["helper.py", "json.py", "lib/__init__.py", "lib/b.py", "jobs/near.py"], ""
    )
    files |= {"lib/a.py": "from . import b", "jobs/job.py": f"import near\n{MAIN}"}
    [warning] = read(script, files).warnings
    assert f"`include: [{left_out}]`" in warning.hint


@pytest.mark.parametrize(
    "steps",
    [
        "- id: a\n  script:\n    file: >-\n      my job.py\n    include:\n    - 'it''s.csv'",
        "- {id: a, script: {<<: *base, include: *data}}",
        '- {id: a, script: {"file": "my\\x20job.py", include: *data}} # file: .env',
    ],
)
def test_the_client_finds_the_files_that_the_server_reads(tmp_path, steps):
    names = ["it's.csv", "my job.py"]
    for name in [*names, ".env"]:
        (tmp_path / name).write_text(MAIN)
    anchors = """- {id: first, transform: [&base {file: my job.py}, &data ["it's.csv"]]}"""
    source = f"name: f\nsteps:\n{anchors}\n{steps}\n- {{id: last, transform: [*base, *data]}}"
    (tmp_path / "f.yaml").write_text(source)
    config = read_flow_file(tmp_path / "f.yaml").steps[1].body.config.value
    assert [*config["files"], config["file"]] == names
    assert sorted(publishing.script_files(source.encode("utf-16"), tmp_path)) == names


@pytest.mark.parametrize(
    "source", [b"script: \xff", b"script: {", b"script: " + b"[" * 10**6, b"script: {file: [a]}"]
)
def test_the_client_leaves_a_malformed_flow_to_the_server(tmp_path, source):
    assert publishing.script_files(source, tmp_path) == {}
