"""What a failure says about the message beside what the server kept."""

import asyncio

import pytest

from tests.services.proxy import proxy_to

END_OF_DATA = b"\r\n.\r\n"
FIVE = [f"{name}@example.com" for name in "abcde"]


@pytest.fixture
async def proxy(mail_server, letter):
    async with proxy_to(mail_server.port) as proxy:
        letter["server"] = f"smtp://127.0.0.1:{proxy.port}"
        yield proxy


@pytest.mark.parametrize(("reply", "retry"), [("451 Later", "retryable"), ("550 No", "final")])
async def test_a_refusal_had_no_effect(email, mail_server, letter, reply, retry):
    mail_server.refuse_data = reply
    of_data = await email.failure(letter)
    mail_server.refuse["ann@example.com"] = reply
    of_recipient = await email.failure(letter)
    for failure in (of_data, of_recipient):
        assert failure.verdict == ("email_failed", "none", retry)
        assert reply in failure.message


async def test_some_recipients_are_refused(email, mail_server, letter):
    mail_server.refuse["bob@example.com"] = "450 Full"
    failure = await email.failure(letter | {"cc": "bob@example.com"})
    assert failure.verdict == ("email_partly_refused", "possible", "final")
    assert failure.details["accepted"] == ["ann@example.com"]
    assert failure.details["refused"] == ["bob@example.com"]
    assert [mail.recipients for mail in mail_server.mails] == [["ann@example.com"]]


async def test_a_server_that_closes_at_a_recipient_got_nothing(email, mail_server, letter):
    mail_server.refuse["bob@example.com"] = "421 Closing"
    failure = await email.failure(letter | {"cc": "bob@example.com"})
    assert (failure.verdict, mail_server.mails) == (("email_failed", "none", "retryable"), [])


async def test_a_refused_connection(email, letter, closed_port):
    failure = await email.failure(letter | {"server": f"smtp://127.0.0.1:{closed_port}"})
    assert failure.verdict == ("email_failed", "none", "retryable")


@pytest.mark.parametrize(
    ("marker", "effect", "kept"),
    [(b"EHLO", "none", 0), (b"RCPT", "none", 0), (b"DATA", "none", 0), (END_OF_DATA, "unknown", 1)],
)
async def test_a_broken_connection(email, mail_server, letter, proxy, marker, effect, kept):
    proxy.cut_after(marker)
    assert (await email.failure(letter)).verdict == ("email_failed", effect, "retryable")
    assert (len(mail_server.mails), proxy.connections) == (kept, 1)


@pytest.mark.parametrize(
    ("marker", "effect", "kept"), [(b"DATA", "none", 0), (END_OF_DATA, "unknown", 1)]
)
async def test_a_cancel(email, mail_server, letter, proxy, marker, effect, kept):
    proxy.stall_after(marker)
    attempt = asyncio.create_task(email.failure(letter))
    await proxy.tripped.wait()
    await email.cancel()
    assert (await attempt).verdict == ("cancelled", effect, "final")
    assert len(mail_server.mails) == kept


@pytest.mark.parametrize("fault", ["cut_before", "stall_after"])
async def test_trouble_after_acceptance_is_a_success(email, letter, proxy, fault):
    getattr(proxy, fault)(b"QUIT")
    assert (await email.output(letter))["accepted"] == ["ann@example.com"]


@pytest.mark.parametrize("reply", ["452 Too many", "552 Too many", "451 4.5.3 Too many"])
async def test_recipients_past_the_limit_go_in_more_transactions(email, mail_server, letter, reply):
    mail_server.max_recipients, mail_server.too_many = 2, reply
    assert (await email.output(letter | {"to": FIVE}))["accepted"] == FIVE
    assert [mail.recipients for mail in mail_server.mails] == [FIVE[:2], FIVE[2:4], FIVE[4:]]
    assert len({mail.raw for mail in mail_server.mails}) == 1


async def test_a_full_mailbox_is_not_taken_for_a_limit(email, mail_server, letter):
    mail_server.refuse = dict.fromkeys(FIVE[1::3], "452 4.2.2 Full")
    failure = await email.failure(letter | {"to": FIVE})
    assert failure.details["reasons"] == mail_server.refuse
    assert [mail.recipients for mail in mail_server.mails] == [FIVE[:1], FIVE[2:4]]


@pytest.mark.parametrize("trouble", ["refusal", "cut", "cancel"])
async def test_a_later_transaction_that_fails(email, mail_server, letter, proxy, trouble):
    mail_server.max_recipients = 2
    if trouble == "refusal":
        mail_server.after_mail = lambda: setattr(mail_server, "refuse_data", "451 Later")
    else:
        (proxy.cut_after if trouble == "cut" else proxy.stall_after)(FIVE[3].encode() + b">")
    attempt = asyncio.create_task(email.failure(letter | {"to": FIVE}))
    if trouble == "cancel":
        await proxy.tripped.wait()
        await email.cancel()
    failure = await attempt
    assert failure.verdict == ("email_partly_refused", "possible", "final")
    assert (failure.details["accepted"], failure.details["refused"]) == (FIVE[:2], FIVE[2:])
    assert [mail.recipients for mail in mail_server.mails] == [FIVE[:2]]


async def test_a_later_transaction_that_is_not_confirmed(email, mail_server, letter, proxy):
    mail_server.max_recipients = 2
    mail_server.after_mail = lambda: proxy.cut_after(END_OF_DATA)
    failure = await email.failure(letter | {"to": FIVE})
    assert failure.verdict == ("email_failed", "unknown", "final")
    groups = [failure.details[key] for key in ("accepted", "unconfirmed", "refused")]
    assert groups == [FIVE[:2], FIVE[2:4], FIVE[4:]]


async def test_the_refused_alone_get_the_same_message(email, mail_server, letter):
    letter |= {"cc": "Bob <bob@example.com>", "bcc": "eve@example.com"}
    mail_server.refuse = dict.fromkeys(["bob@example.com", "eve@example.com"], "450 Full")
    refused = (await email.failure(letter)).details["refused"]
    letter["envelope_to"] = refused

    again = await email.failure(letter)  # The step is still partly delivered.
    assert again.verdict == ("email_partly_refused", "possible", "final")
    assert again.details["reasons"] == mail_server.refuse

    mail_server.refuse = {}
    assert (await email.output(letter))["accepted"] == refused
    first, second = mail_server.mails
    assert (first.recipients, second.recipients) == (["ann@example.com"], refused)
    for header in ("Message-ID", "From", "To", "Cc", "Bcc", "Subject"):
        assert first.message[header] == second.message[header]


async def test_an_empty_envelope_does_not_mean_everyone(email, mail_server, letter):
    failure = await email.failure(letter | {"envelope_to": []})
    assert (failure.code, mail_server.mails) == ("invalid_config", [])
