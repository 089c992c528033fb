import asyncio
import json
from functools import partial
from pathlib import Path

import pytest

from surefoot import transport
from surefoot_executors.conformance import (
    CHECKS,
    checks,
    main,
    run_check,
    samples,
    sharing,
    subject,
)
from surefoot_executors.kit import Failure, Kind, execution, service
from surefoot_executors.kit.execution import Execution
from surefoot_executors.kit.ledger import Ledger
from surefoot_executors.kit.orchestrators import Orchestrators
from surefoot_executors.kit.service import Service
from surefoot_executors.kit.tombstones import Tombstones
from tests.executors.kit.caller import TOKEN

EXAMPLE = Path(__file__).parents[3] / "examples/plugin"
SCRIPTS = {
    "succeeds": "def main():\n    print('hello')\n    return 1",
    "fails": "def main(): 1 / 0",
    "slow": "import time\ndef main(): time.sleep(60)",
}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("SUREFOOT_EXECUTOR_TOKEN", TOKEN)


def assert_conforms(address, cases, capsys):
    status = main([address, "--cases", str(cases)])
    report = capsys.readouterr().out
    assert status == 0 and report.endswith(f"\n{len(CHECKS)} passed, 0 failed\n"), report


def test_the_example_conforms(start_executor, capsys):
    _, address = start_executor(EXAMPLE / "executor.py")
    assert_conforms(address, EXAMPLE / "cases.json", capsys)


def test_script_conforms(start_executor, capsys, tmp_path):
    _, address = start_executor("-m", "surefoot_executors", "script")
    cases = {name: {"kind": "script", "config": {"code": code}} for name, code in SCRIPTS.items()}
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    assert_conforms(address, tmp_path / "cases.json", capsys)


@pytest.mark.parametrize(("text", "problem"), [("{", "not JSON"), ("{}", "slow: Field required")])
def test_a_bad_cases_file_is_refused(text, problem, tmp_path, capsys):
    (tmp_path / "cases.json").write_text(text)
    assert main(["127.0.0.1:0", "--cases", str(tmp_path / "cases.json")]) == 2
    assert problem in capsys.readouterr().err


async def countdown(config, attempt):
    if not config["name"]:
        raise Failure("countdown_failed", "no name")
    await asyncio.sleep(config.get("seconds", 0))
    return {"greeting": "Hello, world!"}


EXECUTE, STOP = Service.Execute, Execution.stop
BEGIN, FIND = Ledger.execute, Orchestrators.__getitem__


async def runs_every_call(self, request, context):
    request.attempt_id += str(len(self._ledger._ended) + len(self._ledger._running))
    return await EXECUTE(self, request, context)


async def ignores_the_instance_id(self, request, context):
    request.instance_id = self._instance_id
    return await EXECUTE(self, request, context)


async def cancels_on_disconnect(self, request, context):
    try:
        return await EXECUTE(self, request, context)
    finally:
        self._ledger.cancel(request.attempt_id)


def ignores(reason):
    return lambda self, why: None if why is reason else STOP(self, why)


def nothing(*arguments):
    return None


def keeps_one_lease(self, orchestrator_id):
    return FIND(self, "")


def keeps_its_first_owner(self, request, answer):
    if execution := self.find(request.attempt_id):
        return execution.tell(answer, 0)
    return BEGIN(self, request, answer)


FAULTS = [
    (Orchestrators, "__getitem__", keeps_one_lease, sharing.keeps_a_lease_for_each_orchestrator),
    (Ledger, "execute", keeps_its_first_owner, sharing.passes_an_attempt_to_whoever_sends_it_again),
    (Ledger, "_reason_to_decline", nothing, sharing.shares_its_capacity),
    (Service, "Execute", runs_every_call, checks.a_repeated_call_gets_the_kept_outcome),
    (Service, "Execute", runs_every_call, checks.a_repeated_call_joins_the_running_attempt),
    (
        Service,
        "Execute",
        ignores_the_instance_id,
        checks.declines_an_attempt_meant_for_another_instance,
    ),
    (Service, "Execute", cancels_on_disconnect, checks.works_on_after_a_dropped_connection),
    (Service, "Execute", cancels_on_disconnect, checks.works_on_after_a_call_misses_its_deadline),
    (service, "has_token", lambda *_: True, checks.refuses_a_missing_or_wrong_token),
    (Tombstones, "forget", nothing, checks.never_runs_an_acknowledged_attempt_again),
    (Tombstones, "block", nothing, checks.never_starts_an_attempt_that_was_cancelled_first),
    (Tombstones, "decline", nothing, checks.declines_an_attempt_that_comes_too_late),
    (Execution, "stop", ignores(execution.CANCELLED), checks.stops_when_cancelled),
    (Execution, "stop", ignores(execution.TIMEOUT), checks.stops_at_the_time_allowed),
    (Execution, "stop", ignores(execution.LEASE_EXPIRED), checks.stops_when_the_lease_expires),
    (Ledger, "renew_lease", nothing, checks.heartbeats_renew_the_lease),
]


@pytest.mark.parametrize(
    ("owner", "name", "fault", "check"), FAULTS, ids=[fault[-1].__name__ for fault in FAULTS]
)
async def test_a_broken_executor_fails(serve_kinds, monkeypatch, owner, name, fault, check):
    monkeypatch.setattr(owner, name, fault)
    monkeypatch.setattr(subject, "GRACE_SECONDS", 1.5 if check in sharing.CHECKS else 0.5)
    caller = await serve_kinds(Kind("countdown", countdown))
    connect = partial(transport.open_channel, caller.address, None, False)
    it = subject.Subject(connect, TOKEN, samples.read(EXAMPLE / "cases.json"))
    async with it.connected():
        assert await run_check(check, it) is not None


async def test_a_failed_check_is_counted(serve_kinds, monkeypatch, capsys):
    monkeypatch.setattr(Service, "Execute", ignores_the_instance_id)
    chosen = [checks.reports_a_success, checks.declines_an_attempt_meant_for_another_instance]
    monkeypatch.setattr("surefoot_executors.conformance.CHECKS", chosen)
    caller = await serve_kinds(Kind("countdown", countdown))
    argv = [caller.address, "--cases", str(EXAMPLE / "cases.json")]
    assert await asyncio.to_thread(main, argv) == 1
    *_, failed, total = capsys.readouterr().out.splitlines()
    assert failed.startswith("FAIL  declines an attempt") and "DECLINED_OTHER_INSTANCE" in failed
    assert total == "1 passed, 1 failed"
