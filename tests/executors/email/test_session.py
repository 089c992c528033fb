"""Greetings, TLS and logins."""

import pytest

from surefoot_executors.email import server as urls
from tests.services.certificates import server_tls
from tests.services.smtp import serving_mail


def logged_in(server, password="p%40ss%2F", options=""):
    return {"server": server.url.replace("//", f"//me%40example.com:{password}@") + options}


@pytest.fixture
def beyond_loopback(monkeypatch):
    monkeypatch.setattr(urls, "is_loopback", lambda host: False)


@pytest.mark.parametrize(
    ("host", "tls"),
    [
        ("LocalHost", "optional"),
        ("127.0.0.2", "optional"),
        ("[::1]", "optional"),
        ("[::ffff:127.0.0.1]", "optional"),
        ("192.0.2.1", "verified"),
        ("localhost.example.com", "verified"),
    ],
)
def test_only_loopback_goes_without_verified_tls(host, tls):
    assert urls.Server.parse(f"smtp://{host}").tls == tls


@pytest.mark.parametrize("mode", ["starttls", "tls"])
async def test_a_login_over_tls(email, letter, mode, tmp_path, monkeypatch, beyond_loopback):
    tls = server_tls(tmp_path / "ca.pem")
    async with serving_mail(**{mode: tls}, password="p@ss/") as server:
        untrusted = await email.failure(letter | logged_in(server))
        assert untrusted.verdict == ("email_failed", "none", "final")
        assert "tls=unverified" in untrusted.message and server.logins == []

        await email.output(letter | logged_in(server, options="?tls=unverified"))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        await email.output(letter | logged_in(server))
    assert server.logins == [("me@example.com", "p@ss/")] * 2
    assert [mail.encrypted for mail in server.mails] == [True] * 2


@pytest.mark.parametrize("mode", ["starttls", "tls"])
async def test_a_relay_on_loopback_with_its_own_certificate(
    email, letter, mode, tmp_path, monkeypatch
):
    async with serving_mail(**{mode: server_tls(tmp_path / "ca.pem", "other.example")}) as server:
        await email.output(letter | {"server": server.url})
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        failure = await email.failure(letter | {"server": f"{server.url}?tls=verified"})
    assert "mismatch" in failure.message
    assert [mail.encrypted for mail in server.mails] == [True]


@pytest.mark.parametrize("options", ["", "?tls=unverified"])
async def test_nothing_goes_in_clear_unless_the_url_says(email, letter, options, beyond_loopback):
    async with serving_mail(password="p@ss/") as server:
        for config in ({"server": server.url + options}, logged_in(server, options=options)):
            failure = await email.failure(letter | config)
            assert failure.verdict == ("email_failed", "none", "final")
            assert "STARTTLS" in failure.message and server.logins == server.mails == []
        await email.output(letter | logged_in(server, options="?tls=off"))
    assert [mail.encrypted for mail in server.mails] == [False]


async def test_smtps_on_a_plain_port(email, mail_server, letter):
    failure = await email.failure(letter | {"server": mail_server.url.replace("smtp", "smtps")})
    assert failure.verdict == ("email_failed", "none", "final") and "smtp://" in failure.message


@pytest.mark.parametrize("options", ["", "?auth=xoauth2"])
async def test_a_wrong_password(email, mail_server, letter, options):
    failure = await email.failure(letter | logged_in(mail_server, "hunter2", options))
    assert failure.verdict == ("email_failed", "none", "final")
    assert "login" in failure.message and "hunter2" not in failure.message


async def test_xoauth2(email, letter):
    async with serving_mail(starttls=server_tls(), password="ya29.token") as server:
        await email.output(letter | logged_in(server, "ya29.token", "?auth=xoauth2"))
    assert server.logins == [("user=me@example.com", "auth=Bearer ya29.token")]


async def test_a_server_that_knows_only_helo(email, mail_server, letter):
    mail_server.refuse_ehlo = "502 Not implemented"
    assert (await email.output(letter))["accepted"] == ["ann@example.com"]
