"""The SMTP dialogue, taken a command at a time so that its effect is always known."""

import asyncio
import re
import ssl
from collections import deque
from contextlib import suppress
from typing import cast

import aiosmtplib
from aiosmtplib import SMTP, SMTPException, SMTPResponse, SMTPResponseException, SMTPStatus

from surefoot_executors.email.message import Message
from surefoot_executors.email.server import Server
from surefoot_executors.kit import Attempt, Failure

CONNECT_SECONDS = 60
SEND_SECONDS = 600  # RFC 5321 asks clients to wait this long for the last reply.


class Delivery:
    """Sends one message, and knows at every moment which recipients have it."""

    def __init__(self, message: Message, attempt: Attempt) -> None:
        self.accepted: list[str] = []
        # The content has left for these, and the server has not yet answered.
        self.unconfirmed: list[str] = []
        # The server's reply to each address that it refused.
        self.refusals: dict[str, str] = {}
        self._waiting = deque(message.recipients)
        self._message = message
        self._attempt = attempt

    async def send(self, server: Server) -> None:
        """Raises Failure if the dialogue breaks off, or if it reaches no one."""
        smtp = SMTP(
            hostname=server.host,
            port=server.port,
            use_tls=server.implicit_tls,
            start_tls=False,
            validate_certs=server.tls == "verified",
            timeout=None,
        )
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await _open_session(smtp, server)
            while self._waiting:
                async with asyncio.timeout(SEND_SECONDS):
                    if recipients := await self._send_envelope(smtp):
                        await self._send_content(smtp, recipients)
        except (SMTPException, OSError, UnicodeError) as error:
            cause, retryable = _explain(error)
            if self.unconfirmed:
                cause = f"the message was sent, but not confirmed: {cause}"
            text, effect = f"{server.host}:{server.port}: {cause}", self._attempt.effect
            raise Failure("email_failed", text, retryable=retryable, effect=effect) from None
        else:
            # The outcome is known. Waiting for the goodbye could only lose that news.
            with suppress(SMTPException):
                if smtp.protocol:
                    smtp.protocol.write(b"QUIT\r\n")
            smtp.close()
        finally:
            if smtp.transport:  # Closing it would go on sending what is buffered.
                cast(asyncio.WriteTransport, smtp.transport).abort()
            smtp.close()
        if not self.accepted:
            raise self._all_refused()

    async def _send_envelope(self, smtp: SMTP) -> list[str]:
        """Starts a transaction, and gives the recipients that the server took for it."""
        message = self._message
        options = [f"SIZE={len(message.content)}"] if smtp.supports_extension("size") else []
        if message.needs_utf8:
            if not smtp.supports_extension("smtputf8"):
                raise SMTPException("an address is not ASCII, and the server lacks SMTPUTF8")
            options += ["SMTPUTF8", "BODY=8BITMIME"]
        command = " ".join([f"MAIL FROM:<{message.sender}>", *options])
        _expect(await smtp.execute_command(command.encode()), 2)

        taken: list[str] = []
        while self._waiting:
            reply = await smtp.execute_command(f"RCPT TO:<{self._waiting[0]}>".encode())
            if reply.code == SMTPStatus.domain_unavailable:  # It is closing the connection.
                raise SMTPResponseException(reply.code, reply.message)
            if taken and _may_mean_too_many(reply):
                break  # If it is about this address instead, the next transaction will show.
            if reply.code // 100 == 2:
                taken.append(self._waiting.popleft())
            else:
                self.refusals[self._waiting.popleft()] = f"{reply.code} {reply.message}"
        return taken

    async def _send_content(self, smtp: SMTP, recipients: list[str]) -> None:
        # `SMTP.data` would hide whether a connection broke before or after the content left.
        _expect(await smtp.execute_command(b"DATA"), 3)
        protocol = smtp.protocol
        if protocol is None:
            raise aiosmtplib.SMTPServerDisconnected("Connection lost")
        protocol.write(re.sub(rb"(?m)^\.", b"..", self._message.content) + b".\r\n")
        self.unconfirmed, self._attempt.effect = recipients, "unknown"
        reply = await protocol.read_response()
        if reply.code // 100 == 2:
            self.accepted += recipients
        if reply.code // 100 in (2, 4, 5):
            self.unconfirmed, self._attempt.effect = [], "possible" if self.accepted else "none"
        _expect(reply, 2)

    def _all_refused(self) -> Failure:
        reasons = "; ".join(f"{address} ({reply})" for address, reply in self.refusals.items())
        return Failure(
            "email_failed",
            f"the server refused every recipient: {reasons}",
            details={"accepted": [], "refused": list(self.refusals), "reasons": self.refusals},
            retryable=all(reply.startswith("4") for reply in self.refusals.values()),
            effect="none",
        )


async def _open_session(smtp: SMTP, server: Server) -> None:
    await smtp.connect()
    await _greet(smtp)
    if not server.implicit_tls and server.tls != "off":
        if smtp.supports_extension("starttls"):
            await smtp.starttls()
            await _greet(smtp)  # What the server offered in clear no longer counts.
        elif server.tls != "optional":
            raise SMTPException(
                "the server offers no STARTTLS, so nothing was sent. "
                "To send in clear, add ?tls=off to its URL"
            )
    if server.xoauth2:
        if "xoauth2" not in smtp.server_auth_methods:
            raise SMTPException("the server does not offer XOAUTH2")
        await smtp.auth_xoauth2(server.user, server.password)
    elif server.user:
        await smtp.login(server.user, server.password)


async def _greet(smtp: SMTP) -> None:
    try:
        await smtp.ehlo()
    except aiosmtplib.SMTPHeloError as refusal:
        if refusal.code // 100 != 5:
            raise
        await smtp.helo()


def _may_mean_too_many(reply: SMTPResponse) -> bool:
    """RFC 5321 4.5.3.1.10 has 452, and 552 from older servers. RFC 3463 has the status X.5.3."""
    return reply.code in (452, 552) or reply.message.startswith(("4.5.3 ", "5.5.3 "))


def _expect(reply: SMTPResponse, first_digit: int) -> None:
    if reply.code // 100 != first_digit:
        raise SMTPResponseException(reply.code, reply.message)


def _explain(error: Exception) -> tuple[str, bool]:
    """The cause, and whether it may pass."""
    for each in (error, error.__cause__):
        if isinstance(each, ssl.SSLCertVerificationError):
            advice = "Name its authority in SSL_CERT_FILE, or add ?tls=unverified to the URL"
            reason = each.verify_message.removesuffix(".")
            return f"the certificate is not trusted: {reason}. {advice}", False
        if isinstance(each, ssl.SSLError) and each.reason == "WRONG_VERSION_NUMBER":
            return "this port does not speak TLS. For STARTTLS, write smtp://", False
    match error:
        case aiosmtplib.SMTPAuthenticationError():
            return f"the login was refused: {error.code} {error.message}", error.code // 100 == 4
        case SMTPResponseException():
            return f"the server answered {error.code} {error.message}", error.code // 100 == 4
        case TimeoutError():
            return "the server did not answer in time", True
    return str(error), isinstance(error, OSError)
