"""The SMTP dialogue, taken a command at a time so that its effect is always known."""

import asyncio
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from typing import Self, cast
from urllib.parse import unquote, urlsplit

import aiosmtplib
from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPResponseException

from surefoot_executors.email.message import Message
from surefoot_executors.kit import Attempt, Failure

CONNECT_SECONDS = 60
SEND_SECONDS = 600  # RFC 5321 asks clients to wait this long for the last reply.
PORTS = {"smtp": 25, "smtps": 465}


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    implicit_tls: bool
    user: str
    password: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):  # Its text may quote the password.
            url = urlsplit(text.strip())
            # An unescaped / ? or # in a password would turn part of it into the host.
            has_rest = url.path.strip("/") or url.query or url.fragment
            if url.scheme in PORTS and url.hostname and not has_rest:
                user, password = unquote(url.username or ""), unquote(url.password or "")
                port = url.port or PORTS[url.scheme]
                return cls(url.hostname, port, url.scheme == "smtps", user, password)
        raise ValueError(
            "the server must be smtp://user:password@host:port or smtps://…, "
            "with any / ? # or @ in the user and password percent-encoded"
        )


async def deliver(message: Message, server: Server, attempt: Attempt) -> dict[str, str]:
    """Sends the message to those the server accepts. Returns the others, each with the reason."""
    smtp = SMTP(hostname=server.host, port=server.port, use_tls=server.implicit_tls, timeout=None)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await smtp.connect()
            await _log_in(smtp, server)
        async with asyncio.timeout(SEND_SECONDS):
            refused = await _send_envelope(smtp, message)
            await _send_content(smtp, message, attempt)
    except (SMTPException, OSError, UnicodeError) as error:
        cause, retryable = _explain(error)
        if attempt.effect == "unknown":
            cause = f"the message was sent, but not confirmed: {cause}"
        text = f"{server.host}:{server.port}: {cause}"
        raise Failure("email_failed", text, retryable=retryable, effect=attempt.effect) from None
    else:
        # The mail is accepted. Waiting for the goodbye could only lose that news.
        with suppress(SMTPException):
            if smtp.protocol:
                smtp.protocol.write(b"QUIT\r\n")
        smtp.close()
        return refused
    finally:
        if smtp.transport:  # Closing it would go on sending what is buffered.
            cast(asyncio.WriteTransport, smtp.transport).abort()
        smtp.close()


def is_loopback(host: str) -> bool:
    address = ip_address(host)
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback


async def _log_in(smtp: SMTP, server: Server) -> None:
    if smtp.is_ehlo_or_helo_needed:  # STARTTLS forgets what the server offered.
        await smtp.ehlo()
    if not server.user:
        return
    encrypted = smtp.get_transport_info("sslcontext") is not None
    if not encrypted and not is_loopback(smtp.get_transport_info("peername")[0]):
        raise SMTPException("the server offers no STARTTLS, so the password was not sent")
    await smtp.login(server.user, server.password)


async def _send_envelope(smtp: SMTP, message: Message) -> dict[str, str]:
    options = [f"SIZE={len(message.content)}"] if smtp.supports_extension("size") else []
    if message.needs_utf8:
        if not smtp.supports_extension("smtputf8"):
            raise SMTPException("an address is not ASCII, and the server lacks SMTPUTF8")
        options += ["SMTPUTF8", "BODY=8BITMIME"]
    command = " ".join([f"MAIL FROM:<{message.sender}>", *options])
    _expect(await smtp.execute_command(command.encode()), 2)

    refusals: dict[str, SMTPResponse] = {}
    for address in message.recipients:
        reply = await smtp.execute_command(f"RCPT TO:<{address}>".encode())
        if reply.code // 100 != 2:
            refusals[address] = reply
    refused = {address: f"{reply.code} {reply.message}" for address, reply in refusals.items()}
    if len(refused) == len(message.recipients):
        reasons = "; ".join(f"{address} ({reason})" for address, reason in refused.items())
        raise Failure(
            "email_failed",
            f"the server refused every recipient: {reasons}",
            details={"accepted": [], "refused": list(refused), "reasons": refused},
            retryable=all(reply.code // 100 == 4 for reply in refusals.values()),
            effect="none",
        )
    return refused


async def _send_content(smtp: SMTP, message: Message, attempt: Attempt) -> None:
    # `SMTP.data` would hide whether a connection broke before or after the content left.
    _expect(await smtp.execute_command(b"DATA"), 3)
    protocol = smtp.protocol
    if protocol is None:
        raise aiosmtplib.SMTPServerDisconnected("Connection lost")
    protocol.write(re.sub(rb"(?m)^\.", b"..", message.content) + b".\r\n")
    attempt.effect = "unknown"
    reply = await protocol.read_response()
    if reply.code // 100 in (4, 5):
        attempt.effect = "none"
    _expect(reply, 2)


def _expect(reply: SMTPResponse, first_digit: int) -> None:
    if reply.code // 100 != first_digit:
        raise SMTPResponseException(reply.code, reply.message)


def _explain(error: Exception) -> tuple[str, bool]:
    """The cause, and whether it may pass."""
    for each in (error, error.__cause__):
        if isinstance(each, ssl.SSLCertVerificationError):
            return f"the certificate is not trusted: {each.verify_message}", False
    match error:
        case aiosmtplib.SMTPAuthenticationError():
            return f"the login was refused: {error.code} {error.message}", error.code // 100 == 4
        case SMTPResponseException():
            return f"the server answered {error.code} {error.message}", error.code // 100 == 4
        case TimeoutError():
            return "the server did not answer in time", True
    return str(error), isinstance(error, OSError)
