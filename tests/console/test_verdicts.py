"""A card that reconciles says what each choice leads to, and that is what happens."""

import pytest

from tests.console.visiting import ECHO, lost_charge, run_of
from tests.services.orchestrator import publish
from tests.services.smtp import mail_server  # noqa: F401

ONCE_MORE = {"extra_attempts": 1, "delay": "1s"}


def meaning(page, verdict):
    return page.text(f".choice:has([value={verdict}]) small")


async def choose(visitor, client, run, page, verdict, **typed):
    await visitor.submit(page, ".decision form", {"verdict": verdict, **typed})
    return await client.wait(run.id)


@pytest.mark.parametrize("kind", ["scope", "flow"])
async def test_a_verdict_is_for_one_try_and_says_if_another_follows(visitor, client, site, kind):
    charge = lost_charge(site) | {"safe_to_retry": True}
    await publish(client, "child", charge)
    unit = {"id": "unit", kind: [charge] if kind == "scope" else "child", "retry": ONCE_MORE}
    run = await run_of(client, unit)
    first = await visitor.get(f"/runs/{run.id}")
    assert (
        meaning(first, "failed")
        == "unit starts again from its first step, and this step runs again."
    )
    await choose(visitor, client, run, first, "failed")
    assert len(site.requests) == 2

    stale = await visitor.submit(first, ".decision form", {"verdict": "succeeded"})
    assert stale.status == 409 and "Reconciled as failed" in stale.text(".settled")
    second = await visitor.get(f"/runs/{run.id}")
    assert meaning(second, "failed").startswith("The run fails.")
    assert (await choose(visitor, client, run, second, "failed")).status == "failed"
    assert len(site.requests) == 2


@pytest.mark.parametrize(
    ("own", "around", "said", "status"),
    [
        ({"retry": ONCE_MORE}, {}, "The run fails.", "failed"),
        (
            {"continue_on_error": True},
            {},
            "charge fails and the run goes on",
            "completed_with_errors",
        ),
        ({}, {"on_error": [ECHO]}, "unit fails and its error path runs", "success"),
        ({"on_error": "stop"}, {"continue_on_error": True}, "The run fails.", "failed"),
        ({}, {"continue_on_error": "false"}, "Otherwise, the run fails.", "failed"),
    ],
)
async def test_failed_says_what_takes_the_failure(visitor, client, site, own, around, said, status):
    each = {"id": "each", "loop": {"items": [1], "steps": [lost_charge(site) | own]}}
    run = await run_of(client, {"id": "unit", "scope": [each], **around})
    page = await visitor.get(f"/runs/{run.id}")
    assert said in meaning(page, "failed")
    ended = await choose(visitor, client, run, page, "failed")
    assert (ended.status, len(site.requests)) == (status, 1)


@pytest.mark.parametrize("read", ["charge", "unit"])
async def test_succeeded_asks_for_the_output_that_later_steps_read(visitor, client, site, read):
    value = f"${{{{ [nodes.{read}.output.body.id.trim(), nodes.{read}.output?.status] }}}}"
    unit = {"id": "unit", "scope": [lost_charge(site)]}
    run = await run_of(client, unit, {"id": "receipt", "transform": value})
    page = await visitor.get(f"/runs/{run.id}")
    assert page.text(".reads code") == '{"body": {"id": …}, "status": …}'
    blank = await visitor.submit(page, ".decision form", {"verdict": "succeeded"})
    assert blank.status == 400 and blank.all("[name=output][aria-invalid]")
    output = '{"body": {"id": "a"}, "status": 200}'
    assert (await choose(visitor, client, run, page, "succeeded", output=output)).output == [
        "a",
        200,
    ]


async def test_following_the_advice_mails_nobody_twice(visitor, client, mail_server):  # noqa: F811
    mail_server.refuse["gone@example.test"] = "550 No such user"
    mail = {"server": mail_server.url, "from": "a@example.test", "subject": "Hi", "text": "Hi"}
    to = ["ok@example.test", "gone@example.test"]
    run = await run_of(client, {"id": "send", "email": mail | {"to": to}})
    page = await visitor.get(f"/runs/{run.id}")
    assert page.text(".decision h2") == "Only some recipients got send"
    assert meaning(page, "retry").endswith("Choose Failed, then resume the run.")
    assert meaning(page, "failed").endswith("A resume sends it to gone@example.test alone.")
    mail_server.refuse.clear()
    page = await visitor.submit(page, ".decision form", {"verdict": "failed"})
    await visitor.submit(page, ".resume")
    assert (await client.wait(run.id)).status == "success"
    assert [one.recipients for one in mail_server.mails] == [[address] for address in to]
