"""Tests that are made from runs, the schema of test files, and timelines across a resume."""

import re
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest

from surefoot_cli.reproducing import case_of_run
from surefoot_server.expressions import Sandbox
from surefoot_server.flows import read_document
from surefoot_server.testing import json_schema
from surefoot_server.testing.cases import read_cases
from surefoot_server.testing.playing import play
from tests.service.rig import APPROVAL, loop, service, step, worker
from tests.services.orchestrator import publish

ROOT = Path(__file__).parents[2]


def played(folder, text):
    (folder / "it.test.yaml").write_text(text)
    (case,) = read_cases(folder / "it.test.yaml")
    with closing(Sandbox(blocking=True)) as sandbox:
        return play(case, sandbox)


@pytest.fixture
async def made(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", "hush-hush-1234")
    async with worker() as executor, service(tmp_path / "data", executor) as server:
        client = server.client
        await publish(client, "inner", step("fetch", output=["${{ inputs.text }}", 10.5]))
        await publish(
            client,
            "it",
            {"id": "call", "flow": "inner", "with": {"text": "${{ inputs.text }}"}},
            loop(2, step("send", output="${{ index }} ${{ secrets.KEY }}")),
            step("flaky", fail="none") | {"continue_on_error": True},
            step("lost", fail="unknown"),
            APPROVAL,
            {"id": "paid", "wait_for": {"event": "paid", "key": "${{ vars.shop }}"}},
            vars={"shop": "a"},
            output="${{ ['call', 'each', 'lost', 'ask', 'paid'].map(id => nodes[id].output) }}",
        )
        run = await client.run("it", {"text": "${{ 1 }} #\u2028\x85é😀"}, vars={"shop": "b"})
        await client.reconcile(run.id, "lost", "succeeded", attempt=1, output=7)
        await client.wait(run.id)
        await client.approve(run.id, "ask", reject=True)
        await client.wait(run.id)
        await client.wait((await client.resume(run.id)).id)
        await client.approve(run.id, "ask", by="Ada")
        await client.send_event("paid", "b", {"sum": 3})
        assert (await client.wait(run.id)).status == "completed_with_errors"
        return await case_of_run(client, run.id)


def test_a_run_is_reproduced_with_its_people_and_without_its_secrets(made, tmp_path):
    assert "hush" not in made and '"Ada"' in made
    assert played(tmp_path, made).failures == []
    assert played(tmp_path, made.replace('"output": 7', '"output": 8')).failures != []


@pytest.fixture
async def repaired(tmp_path):
    """A run that is resumed on a new subflow and flow, with an output, and from a step."""
    async with worker() as executor, service(tmp_path / "data", executor) as server:
        client, call = server.client, {"id": "call", "flow": "inner"}
        output = "${{ ['call', 'lookup', 'added'].map(id => nodes[id].output) }}"
        await publish(client, "inner", {"id": "typo", "fail": {"code": "typo", "message": "no"}})
        await publish(client, "it", step("token", output=1), step("old"), call, inputs={})
        run = await client.run("it")
        await publish(client, "inner", {"id": "mended", "transform": 2})
        steps = step("token", output=1), call, step("lookup", fail="none"), step("added", output=4)
        await publish(client, "it", *steps, output=output, inputs={"new": {"default": 1}})
        await client.resume(run.id, version="latest", forget="old")
        assert (await client.wait(run.id)).error.path == "lookup"
        await client.resume(run.id, outputs={"lookup": "${{ 3 }}"}, from_paths="token")
        assert (await client.wait(run.id)).output == [2, "${{ 3 }}", 4]
        entries = [it.details async for it in client.audit(run_id=run.id)]
        return await case_of_run(client, run.id), entries[1]


def test_repairs_are_on_record_and_are_reproduced(repaired, tmp_path):
    text, entry = repaired
    assert entry == {
        "version": 2,
        "subflow_versions": {"inner": 2},
        "forget": ["old"],
        "previous": {"version": 1, "subflow_versions": {"inner": 1}},
    }
    assert played(tmp_path, f"{text}\n      calls: {{token: 2, added: 1}}").failures == []
    assert re.findall(r"Left out: what (\S+)", text) == ["token"]
    unsafe = played(tmp_path, text.replace('"forget": ["old"], ', ""))
    assert "was refused" in " ".join(unsafe.failures)


def test_a_timeline_keeps_what_came_before_a_resume(tmp_path):
    text = """
flow: {name: it, steps: [{id: ask, approval: {message: Go on}}]}
cases:
  - events: [{at: 1m, reject: ask}, {at: 2m, resume: true}, {at: 3m, approve: ask}]
    expect: {status: failed}"""
    lines = [" ".join(line.split()[:5]) for line in played(tmp_path, text).timeline]
    assert lines == [
        "1 min ask: failed: approval_rejected:",
        "1 min the run: failed:",
        "2 min the run: resumed",
        "3 min ask: success",
        "3 min the run: success",
    ]


def test_the_schema_takes_the_examples_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json_schema.tests_schema())
    files = [*ROOT.glob("examples/**/*.test.yaml"), ROOT / "tests/engine/people.test.yaml"]
    for file in files:
        validator.validate(read_document(file.read_bytes(), str(file)).data)
    for wrong in ({"expect": {"stats": 1}}, {"mocks": {"a": [{"error": {"cod": "x"}}]}}):
        assert not validator.is_valid({"flow": "it.yaml", "cases": [wrong]})
