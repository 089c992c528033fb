"""The calls that an editor needs."""

import copy
import json
from pathlib import Path

import grpc
import pytest

from surefoot_server.flows import read_document
from tests.service.rig import refused, service

EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/*/flow.yaml"))
SOURCE = "\ufeff# Why.\r\nname: it\r\nsteps:\r\n  - id: a  # First.\r\n    script: {file: a.py}\r\n"
FILES = {"a.py": "# coding: latin-1\ndef main(): return 'é'".encode("latin-1")}


async def test_a_flow_with_problems_is_still_put_into_words(server):
    source = """
    name: it
    steps:
      - id: group
        retry: {extra_attempts: 2, delay: 2s}
        scope:
          - {id: pay, http: {method: POST}, skip_if: a +, with: {a/b: "${{ nodes.no }}"}}
    """
    answer = await server.call("CheckFlow", source=source)
    assert {(problem.code, problem.pointer) for problem in answer.problems} == {
        ("invalid_flow", "/steps/0/scope/0/http/url"),
        ("expression_error", "/steps/0/scope/0/skip_if"),
        ("unknown_reference", "/steps/0/scope/0/with/a~1b"),
        ("unsafe_retry", "/steps/0/retry"),
    }
    assert [step.id for step in answer.steps] == ["group", "pay"]
    assert "attempt 2 after 2 s, attempt 3 after 4 s" in answer.steps[0].settings[0].summary
    assert not (await server.call("ListFlows")).flows


def spoiled(document, value=None, path=()):
    """The document with each value in turn left out, or replaced by an empty one."""
    value = value if path else document
    for key in range(len(value)) if isinstance(value, list) else value:
        for replacement in (..., "", {}):
            parent = changed = copy.deepcopy(document)
            for part in path:
                parent = parent[part]
            parent[key] = replacement
            if replacement is ...:
                del parent[key]
            yield changed
        if isinstance(value[key], list | dict):
            yield from spoiled(document, value[key], (*path, key))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.parent.name)
async def test_a_half_written_flow_can_be_checked(server, example):
    for document in spoiled(read_document(example.read_bytes()).data):
        answer = await server.call("CheckFlow", source=json.dumps(document))
        assert answer.problems or answer.steps


async def test_each_kind_lists_only_what_it_may_have(server):
    kinds = {kind.name: kind for kind in (await server.call("GetFlowSchema")).kinds}
    assert "cache" in kinds["http"].settings
    assert {"cache", "idempotent"}.isdisjoint(kinds["email"].settings)
    sections = {section.key: section.settings for section in kinds["http"].sections}
    assert "continue_on_error" not in sections["on_error"]
    assert "stop_if" not in sections["undo"]
    assert "skip_if" not in kinds["http"].ask_settings
    assert not kinds["loop"].settings


@pytest.mark.both_stores
async def test_a_versions_file_is_kept_byte_for_byte(server):
    await server.call("PublishFlow", source_bytes=SOURCE.encode(), files=FILES)
    await server.call("PublishFlow", source="name: it\nsteps: [{id: b, transform: 1}]")
    first = await server.call("GetFlowSource", name="it", version=1)
    assert (first.source, dict(first.files), first.generated) == (SOURCE, FILES, False)

    commented = "name: it\nsteps: [{id: b, transform: 1}]  # Only this is new."
    assert not (await server.call("PublishFlow", source=commented)).created
    await server.call("PublishFlow", source=SOURCE, files=FILES, draft=True)
    latest = await server.call("GetFlowSource", name="it")
    assert (latest.version, latest.source) == (2, commented)


@pytest.mark.both_stores
async def test_a_working_copy_outlives_a_restart_and_is_not_overwritten_unseen(tmp_path, worker):
    first = {"name": "it", "source": "steps: [\0", "base_version": 3, "request_id": "once"}
    async with service(tmp_path, worker) as server:
        saved = await server.call("SaveWorkingCopy", **first)
        second = {"name": "it", "source": "\0", "files": {"a\0.py": b"\xff\0"}}
        later = await server.call("SaveWorkingCopy", **second, revision=saved.revision)
    async with service(tmp_path, worker) as server:
        assert await server.call("SaveWorkingCopy", **first) == saved
        for stale in (
            {"source": "other"},
            {"source": "\0"},
            {"discard": True, "revision": saved.revision},
        ):
            error = await refused(server.call("SaveWorkingCopy", name="it", **stale))
            assert error.code() is grpc.StatusCode.FAILED_PRECONDITION
        kept = (await server.call("GetWorkingCopy", name="it")).working_copy
        assert (kept.source, kept.files, kept.revision) == ("\0", second["files"], later.revision)
        large = {"name": "it", "files": {"a": b"x" * 2**22, "b": b"x"}, "revision": later.revision}
        assert "4 MiB" in (await refused(server.call("SaveWorkingCopy", **large))).details()
        assert [it.name for it in (await server.call("ListWorkingCopies")).working_copies] == ["it"]

        await server.call("SaveWorkingCopy", name="it", discard=True, revision=later.revision)
        assert not (await server.call("GetWorkingCopy", name="it")).HasField("working_copy")
