"""A mistake gets a message and status 2, and changes nothing."""

import json
import sys

import pytest

from surefoot_cli.errors import UsageError
from surefoot_cli.main import parse
from tests.cli.shell import read_until
from tests.services.ports import closed_port  # noqa: F401

ECHO = {"id": "echo", "transform": "${{ inputs }}"}


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        ([], "Missing command"),
        (["rnu"], "No such command"),
        (["run"], "FILE"),
        (["run", "f.yaml", "--input", "days"], "NAME=VALUE"),
        (["runs", "--data", ""], "empty"),
        (["runs", "--limit", "0"], "whole number"),
        (["show", "\udcff"], "UTF-8"),
        (["serve", "--deny", "everything"], "not a network"),
        (["serve", "--lease", "soon"], "not a duration"),
        (["--json", "executor"], "go after it"),
    ],
)
def test_bad_arguments_name_the_cause(argv, words):
    with pytest.raises(UsageError, match=words):
        parse(argv)


def test_options_go_before_or_after_the_command_and_beat_variables(monkeypatch):
    monkeypatch.setenv("SUREFOOT_DATA", "from-variable")
    monkeypatch.setenv("SUREFOOT_SERVER", "127.0.0.1:1")
    monkeypatch.setenv("SUREFOOT_DENY", "10.0.0.0/8, 127.0.0.2")
    found = parse(["run", "f.yaml"]).settings
    assert (found.data.name, found.server) == ("from-variable", "127.0.0.1:1")
    assert list(map(str, found.deny)) == ["10.0.0.0/8", "127.0.0.2/32"]
    for argv in (["--data", "typed", "runs"], ["runs", "--data", "typed"]):
        typed = parse(argv).settings
        assert (typed.data.name, typed.server) == ("typed", None)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("SUREFOOT_INSECURE", "maybe")
    with pytest.raises(UsageError, match="SUREFOOT_INSECURE"):
        parse(["runs"])


@pytest.mark.parametrize(("argv", "word"), [(["-h"], "reconcile"), (["serve", "-h"], "--lease")])
def test_help_loads_nothing_heavy(shell, argv, word):
    imports = shell.run("-X", "importtime", "-m", "surefoot_cli", *argv, program=sys.executable)
    assert word in imports.stdout
    loaded = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"grpc", "rich", "pydantic", "asyncio", "surefoot_server"}


def test_a_usage_error_is_json_when_asked(shell):
    assert shell.refusal("run")["code"] == "usage"


def test_an_invalid_flow_or_input_is_refused_before_anything_is_created(shell):
    (shell.folder / "bad.yaml").write_text("name: bad\nsteps:\n  - id: a\n    transfrom: 1\n")
    problem = shell.refusal("run", "bad.yaml")
    assert (problem["code"], problem["file"], problem["step"]) == ("invalid_flow", "bad.yaml", "a")
    assert problem["line"] in (3, 4)
    assert shell.refusal("run", "missing.yaml")["file"] == "missing.yaml"

    file = shell.flow("typed", ECHO, inputs={"days": {"type": "integer"}})
    assert "`days`" in shell.refusal("run", file, "--input", "days=many")["message"]
    assert shell.refusal("run", file)["code"] == "invalid_input"
    assert shell.refusal("run", file, "--inputs", "missing.json")["code"] == "invalid_input"
    assert not (shell.folder / ".surefoot").exists()


def test_validate_explains_good_files_and_lists_the_problems_of_all_others(shell):
    good = shell.flow("good", ECHO | {"retry": {"delay": "2s"}})
    first = shell.flow("first", ECHO | {"retry": {"extra_attempts": 99}})
    second = shell.flow("second", {"id": "a", "transform": "${{ nodes.b.output }}"})
    result = shell.run("validate", good, first, second, status=2)
    assert "attempt 2 after 2 s, attempt 3 after 4 s" in result.stdout
    assert "first.yaml:1: step echo" in result.stderr
    assert "[unknown_reference]" in result.stderr
    assert shell.json("validate", good)["problems"] == []


def test_schema_is_json(shell):
    assert "steps" in json.loads(shell.run("schema").stdout)["properties"]


def test_reading_an_empty_folder_creates_nothing(shell):
    assert shell.json("runs") == []
    assert shell.json("flows") == []
    assert shell.refusal("show", "nothing")["code"] == "not_found"
    assert shell.refusal("backup", "copy.db")["code"] == "not_found"
    assert list(shell.folder.iterdir()) == []


def test_data_must_be_a_folder(shell):
    file = shell.flow("echo", ECHO)
    assert "is a file" in shell.refusal("runs", "--data", file)["message"]
    assert "is a file" in shell.refusal("run", file, "--data", file)["message"]
    assert file in json.dumps(shell.refusal("run", file, "--data", f"{file}/below"))


def test_an_unreachable_server_is_named(shell, closed_port):  # noqa: F811
    problem = shell.refusal("runs", "--server", f"127.0.0.1:{closed_port}")
    assert problem["code"] == "unavailable"
    assert str(closed_port) in problem["message"]
    assert "HOST:PORT" in shell.refusal("runs", "--server", "http://127.0.0.1")["message"]


@pytest.mark.parametrize("command", ["validate", "publish", "run"])
def test_a_warning_goes_to_standard_error_and_refuses_nothing(shell, command):
    each = {"items": [1], "at_once": 2, "steps": [{"id": "a", "transform": 1}]}
    file = shell.flow("slip", {"id": "pay", "loop": each})
    done = shell.run(command, file, "--json")
    assert json.loads(done.stdout)
    assert done.stderr.startswith("slip.yaml:1: step pay: `at_once`")


def test_an_executor_that_cannot_be_reached_is_named(shell, closed_port):  # noqa: F811
    address = f"127.0.0.1:{closed_port}"
    file = shell.flow("plug", {"id": "a", "plugin": {"kind": "other"}})
    process = shell.spawn("run", file, "--executor", address, "--executor-token", "x" * 32)
    told = read_until(process.stderr, "an executor is down")
    assert f'executor="{address}" problem=' in told
