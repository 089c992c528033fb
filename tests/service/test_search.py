"""Every combination of filters, against the same filters applied by hand."""

import itertools
import random

import pytest

from surefoot_server.api import reading
from surefoot_server.store import scans, search
from tests.service.rig import APPROVAL, ECHO, listed
from tests.services.orchestrator import publish

FAIL = {"id": "no", "fail": {"code": "${{ inputs.code }}", "message": "no"}}


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    monkeypatch.setattr(search, "_FIRST_IDS", 2)
    monkeypatch.setattr(search, "_MOST_IDS", 4)
    monkeypatch.setattr(scans, "_SAMPLE", 1)
    monkeypatch.setattr(scans, "_MOST_ENTRIES", 8)
    monkeypatch.setattr(reading, "_SEARCH_SECONDS", 0)


async def test_clients_and_batches_look_past_an_empty_page(client):
    await publish(client, "it", ECHO)
    both = {"shop": "a", "region": "x"}
    oldest = await client.run("it", labels=both)
    for name in [*both] * 10:
        await client.run("it", labels={name: both[name]})
    listing = client.calls.runs(labels=both)
    first = await client.send(listing.request)
    assert not first.runs and first.next_page_token
    assert [run.id for run in (await client.page(listing)).items] == [oldest.id]
    assert [run.id async for run in client.runs(labels=both)] == [oldest.id]
    assert (await client.start_batch(client.calls.replay(""), listing, dry_run=True)).matched == 1


async def test_filters_combine_across_rounds_and_pages(client):
    for name, only in (("echoes", ECHO), ("asks", APPROVAL), ("fails", FAIL)):
        await publish(client, name, only)
    pick = random.Random(1).choice
    for _ in range(40):
        labels = {"order": pick("12"), "shop": pick("ab")}
        await client.run(pick(["echoes", "asks", "fails"]), {"code": pick("xy")}, labels=labels)
    runs = await listed(client.runs())
    early, late = runs[30].created_at, runs[8].created_at
    filters = [
        ("flow", "fails", lambda run: run.flow == "fails"),
        ("flow_contains", "A", lambda run: "a" in run.flow),
        ("status", "failed", lambda run: run.status == "failed"),
        (
            "labels",
            {"order": "1", "shop": "a"},
            lambda run: sorted(run.labels.values()) == ["1", "a"],
        ),
        ("since", early, lambda run: run.created_at >= early),
        ("until", late, lambda run: run.created_at < late),
        ("error", "x", lambda run: run.error and run.error.code == "x"),
        ("needs_person", True, lambda run: run.flow == "asks"),
        ("to_attend", True, lambda run: run.flow == "asks"),
        ("to_approve", True, lambda run: run.flow == "asks"),
    ]
    for chosen in itertools.combinations_with_replacement(filters, 2):
        wanted = [run.id for run in runs if all(test(run) for *_, test in chosen)]
        listing = client.calls.runs(**{name: value for name, value, _ in chosen})
        found, token = [], None
        while token != "":
            page = await client.page(listing, size=12, token=token or "")
            found, token = found + page.items, page.next_token
            assert len(page.items) == 12 or not token
        assert [run.id for run in found] == wanted, chosen
        assert wanted or chosen[0] != chosen[1]
