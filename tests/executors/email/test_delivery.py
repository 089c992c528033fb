"""TLS, logins, and what a failure says about the message beside what the server kept."""

import asyncio

import pytest

from surefoot_executors.email import smtp
from tests.services.certificates import server_tls
from tests.services.proxy import proxy_to
from tests.services.smtp import serving_mail

END_OF_DATA = b"\r\n.\r\n"


def logged_in(server, password="p%40ss%2F"):
    return {"server": server.url.replace("//", f"//me%40example.com:{password}@")}


@pytest.fixture
async def proxy(mail_server, letter):
    async with proxy_to(mail_server.port) as proxy:
        letter["server"] = f"smtp://127.0.0.1:{proxy.port}"
        yield proxy


@pytest.mark.parametrize("mode", ["starttls", "tls"])
async def test_a_login_over_tls(email, letter, mode, tmp_path, monkeypatch):
    tls = server_tls(tmp_path / "ca.pem")
    async with serving_mail(**{mode: tls}, password="p@ss/") as server:
        untrusted = await email.failure(letter | logged_in(server))
        assert untrusted.verdict == ("email_failed", "none", "final")
        assert "certificate" in untrusted.message and server.logins == []

        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        await email.output(letter | logged_in(server))
    assert server.logins == [("me@example.com", "p@ss/")]
    assert [mail.encrypted for mail in server.mails] == [True]


async def test_a_certificate_for_another_host(email, letter, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    async with serving_mail(starttls=server_tls(tmp_path / "ca.pem", "other.example")) as server:
        assert "mismatch" in (await email.failure(letter | {"server": server.url})).message


async def test_a_wrong_password(email, mail_server, letter):
    failure = await email.failure(letter | logged_in(mail_server, "hunter2"))
    assert failure.verdict == ("email_failed", "none", "final")
    assert "login" in failure.message and "hunter2" not in failure.message


async def test_a_password_goes_in_clear_only_to_loopback(email, letter, monkeypatch):
    assert smtp.is_loopback("::ffff:127.0.0.1") and not smtp.is_loopback("192.0.2.1")
    async with serving_mail(password="p@ss/") as server:
        await email.output(letter | logged_in(server))
        monkeypatch.setattr(smtp, "is_loopback", lambda host: False)
        failure = await email.failure(letter | logged_in(server))
    assert failure.verdict == ("email_failed", "none", "final")
    assert "STARTTLS" in failure.message and len(server.logins) == 1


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
