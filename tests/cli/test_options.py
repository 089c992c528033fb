"""Options mean the same to every command, and complete in shells."""

from ipaddress import ip_network
from pathlib import Path

import pytest

from surefoot_cli.errors import UsageError
from surefoot_cli.main import parse
from surefoot_executors.__main__ import executor


def as_serve(*argv):
    return vars(parse(["serve", *argv]).settings)


def as_run(*argv):
    return vars(parse(["run", "f.yaml", *argv]).settings)


def as_executor(*argv):
    return executor.make_context("executor", ["http", *argv]).params


@pytest.mark.parametrize("read", [as_serve, as_run, as_executor])
class TestEveryCommand:
    def test_denied_networks_add_up(self, read, monkeypatch):
        monkeypatch.setenv("SUREFOOT_DENY", "127.0.0.2, 127.0.0.3")
        denied = read("--deny", "127.1.0.0/16", "--deny", "127.0.0.4,127.0.0.5")["deny"]
        networks = ["127.0.0.2", "127.0.0.3", "127.1.0.0/16", "127.0.0.4", "127.0.0.5"]
        assert denied == tuple(map(ip_network, networks))

    def test_variables_are_trimmed_and_a_blank_one_is_unset(self, read, monkeypatch):
        monkeypatch.setenv("SUREFOOT_TLS_CA", " ~/ca.pem\r")
        monkeypatch.setenv("SUREFOOT_TLS_KEY", " ")
        monkeypatch.setenv("SUREFOOT_INSECURE", " Yes ")
        found = read()
        assert found["tls_ca"] == Path.home() / "ca.pem"
        assert (found["tls_key"], found["insecure"]) == (None, True)

    @pytest.mark.parametrize("flag", ["--deny", "--tls-ca"])
    def test_an_empty_value_is_refused(self, read, flag):
        with pytest.raises(Exception, match="it is empty"):
            read(flag, "")


def test_a_bad_variable_is_named_even_beside_its_option(monkeypatch):
    monkeypatch.setenv("SUREFOOT_DENY", "nowhere")
    with pytest.raises(UsageError, match="SUREFOOT_DENY: 'nowhere'"):
        as_serve("--deny", "127.0.0.2")


def test_a_command_ignores_the_variables_that_it_does_not_take(monkeypatch):
    monkeypatch.setenv("SUREFOOT_INSECURE", "maybe")
    assert not parse(["schema"]).settings.insecure


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rec", "plain,reconcile"),
        ("runs --to-a", "plain,--to-approve"),
        ("reconcile RUN PATH s", "plain,succeeded"),
        ("run fl", "file,fl"),
        ("runs --data fo", "dir,fo"),
        ("executor sq", "plain,sql"),
    ],
)
def test_completion(shell, line, offered):
    asked = {"COMP_WORDS": f"surefoot {line}", "COMP_CWORD": str(len(line.split()))}
    answer = shell.run(env=asked | {"_SUREFOOT_COMPLETE": "bash_complete"})
    assert answer.stdout.split() == [offered]
