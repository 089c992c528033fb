"""What arrives."""

import base64

import pytest

from tests.services.smtp import serving_mail


def attached(text, content_type):
    return {"filename": "a.csv", "content_type": content_type, "text": text}


async def test_recipients(email, mail_server, letter):
    letter |= {
        "to": ["Doe, Ann <ann@example.com>", '"B \\"b\\" <x>" <bob@example.com>'],
        "cc": [" ann@example.com ", "ann@EXAMPLE.com"],
        "bcc": "Hidden <eve@example.com>",
        "reply_to": "Поддержка <help@straße.example>",
    }
    output = await email.output(letter)
    (mail,) = mail_server.mails
    everyone = ["ann@example.com", "bob@example.com", "eve@example.com"]
    message = mail.message
    assert output == {"message_id": message["Message-ID"], "accepted": everyone, "refused": []}
    assert (mail.sender, mail.recipients) == ("me@example.com", everyone)
    assert [each.display_name for each in message["To"].addresses] == ["Doe, Ann", 'B "b" <x>']
    assert message["Reply-To"] == "Поддержка <help@xn--strae-oqa.example>"
    assert message["Date"].datetime and b"eve@" not in mail.raw


@pytest.mark.parametrize(
    "text", ["請求書 " * 40 + "é", "=?utf-8?q?a=0D=0ABcc:_eve@example.com?=", "x" * 1200, " a "]
)
async def test_a_subject_stays_the_same_text(email, mail_server, letter, text):
    await email.output(letter | {"subject": text})
    (mail,) = mail_server.mails
    assert mail.message["Subject"] == text
    assert mail.raw.isascii() and "Bcc" not in mail.message


@pytest.mark.parametrize("text", [".\n..\n.\nQUIT\n", "é" * 2000 + "\n.\nFrom here\n", "a\0b\n"])
async def test_text_arrives_unchanged(email, mail_server, letter, text):
    await email.output(letter | {"text": text})
    assert mail_server.mails[0].message.get_content().replace("\r\n", "\n") == text
    assert b"\0" not in mail_server.mails[0].raw


async def test_html_and_attachments(email, mail_server, letter):
    binary = bytes(range(256)) * 10
    attachments = [
        {"filename": "счёт 1.pdf", "base64": base64.b64encode(binary).decode()},
        {"filename": 'a "b".csv', "text": "é\n1\r\n"},
        {"filename": "x", "content_type": "text/calendar; method=REQUEST", "text": ""},
    ]
    await email.output(letter | {"html": "<b>é</b>", "attachments": attachments})
    message = mail_server.mails[0].message
    assert message["MIME-Version"] == "1.0"
    assert message.get_body(["plain"]).get_content().strip() == "the content"
    assert message.get_body(["html"]).get_content().strip() == "<b>é</b>"
    assert [
        (part.get_filename(), part.get_content_type(), part.get_content())
        for part in message.iter_attachments()
    ] == [
        ("счёт 1.pdf", "application/pdf", binary),
        ('a "b".csv', "text/csv", "é\n1\r\n"),
        ("x", "text/calendar", ""),
    ]


@pytest.mark.parametrize(
    ("content_type", "text", "content"),
    [
        ("text/csv; charset=windows-1252", "Müller €", b"M\xfcller \x80"),
        ('text/csv ; header=present; CHARSET="Shift_JIS"', "請求", b"\x90\xbf\x8b\x81"),
        ("text/csv; charset=utf-16le", "é", b"\xe9\0"),
        ('text/csv; note="charset=x";', "é", b"\xc3\xa9"),
    ],
)
async def test_text_is_attached_in_its_charset(
    email, mail_server, letter, content_type, text, content
):
    await email.output(letter | {"attachments": [attached(text, content_type)]})
    (part,) = mail_server.mails[0].message.iter_attachments()
    assert (part.get_payload(decode=True), part.get_content()) == (content, text)


@pytest.mark.parametrize("name", ["請" * 120 + ".pdf", "😀%'; " * 50 + "x", 'a"' * 127])
async def test_long_names_arrive_whole(email, mail_server, letter, name):
    letter["from"] = "\\" * 800 + " <me@example.com>"
    await email.output(letter | {"attachments": [{"filename": name, "text": "x"}]})
    (mail,) = mail_server.mails
    assert [part.get_filename() for part in mail.message.iter_attachments()] == [name]
    assert max(map(len, mail.raw.splitlines())) <= 998


async def test_rare_forms_of_address(email, mail_server, letter):
    addresses = ['"ann lee"@example.com', "root@[127.0.0.1]", "o'neil+x@example.com"]
    await email.output(letter | {"to": None, "bcc": addresses})
    (mail,) = mail_server.mails
    assert (mail.recipients, mail.message["To"]) == (addresses, "undisclosed-recipients:;")


async def test_the_message_id_follows_the_step_key(email, letter):
    ids = [(await email.output(letter, step_key=key))["message_id"] for key in ("a", "a", "b")]
    assert ids[0] == ids[1] != ids[2]


async def test_an_address_beyond_ascii_needs_smtputf8(email, mail_server, letter):
    letter["to"] = "用户@example.com"
    await email.output(letter)
    assert mail_server.mails[0].recipients == ["用户@example.com"]
    async with serving_mail(utf8=False) as old:
        failure = await email.failure(letter | {"server": old.url})
    assert failure.verdict == ("email_failed", "none", "final")
    assert "SMTPUTF8" in failure.message


@pytest.mark.parametrize(
    "change",
    [
        {"subject": "a\r\nBcc: eve@example.com"},
        {"subject": "a\u2028b"},
        {"from": "me@example.com\n"},
        {"cc": ["a@example.com\r\nDATA"]},
        {"attachments": [{"filename": "a\nb", "text": ""}]},
    ],
)
async def test_a_line_break_in_a_header(email, mail_server, letter, change):
    failure = await email.failure(letter | change)
    assert failure.verdict == ("invalid_config", "none", "final")
    assert "line break" in failure.message and mail_server.mails == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"to": "ann"}, "'ann' is not an email address"),
        ({"to": ["ann@example.com", "a b@example.com"]}, "'a b@example.com'"),
        ({"to": "a@example.com, b@example.com"}, "as a list"),
        ({"to": "a@example.com, B <b@example.com>"}, "as a list"),
        ({"to": "a@example.com; B <b@example.com>"}, "as a list"),
        ({"to": '"A" a@example.com, B <b@example.com>'}, "as a list"),
        ({"to": "\u200bann@example.com"}, "invisible"),
        ({"to": "a" * 1000 + "@example.com"}, "longer"),
        ({"to": []}, "no recipient"),
        ({"attachments": [attached("€", "text/csv; charset=iso-8859-1")]}, "'a.csv' holds '€'"),
        ({"attachments": [attached("a", "text/csv; charset=klingon")]}, "'klingon'"),
        ({"server": "smtp://me:hunter2@127.0.0.1?tls=no"}, "tls=off"),
        ({"server": "smtps://127.0.0.1?tls=off"}, "not with smtps"),
        ({"server": "smtp://127.0.0.1?auth=xoauth2"}, "with a user"),
        ({"server": "smtp://me:1?hunter2@127.0.0.1"}, "percent-encoded"),
        ({"server": "http://me:hunter2@127.0.0.1"}, "smtp://"),
        ({"server": "smtp://me:hunter2/x@127.0.0.1"}, "percent-encoded"),
    ],
)
async def test_what_cannot_be_sent_names_its_fault(email, mail_server, letter, change, cause):
    failure = await email.failure(letter | change)
    assert failure.verdict == ("email_failed", "none", "final")
    assert cause in failure.message and "hunter2" not in failure.message
    assert mail_server.mails == []
