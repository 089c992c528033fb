"""An SMTP server on loopback that keeps what it accepts."""

import asyncio
import base64
import email
import email.policy
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from aiosmtpd.smtp import SMTP, AuthResult


@dataclass
class Mail:
    sender: str
    recipients: list[str]
    raw: bytes
    encrypted: bool

    @property
    def message(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)


class MailServer:
    def __init__(self, password):
        self.port = 0
        self.url = ""
        self.mails = []
        self.logins = []
        self.refuse = {}  # An address, and the reply to give it, such as "550 No such user".
        self.refuse_data = None
        self.max_recipients = None  # For one transaction.
        self.too_many = "452 Too many recipients"
        self.after_mail = lambda: None
        self.refuse_ehlo = None
        self._password = password

    async def handle_EHLO(self, server, session, envelope, hostname, responses):
        session.host_name = hostname
        return [self.refuse_ehlo] if self.refuse_ehlo else responses

    async def handle_RCPT(self, server, session, envelope, address, options):
        if len(envelope.rcpt_tos) == self.max_recipients:
            return self.too_many
        if address in self.refuse:
            return self.refuse[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.refuse_data:
            return self.refuse_data
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.mails.append(Mail(envelope.mail_from, envelope.rcpt_tos, envelope.content, encrypted))
        self.after_mail()
        return "250 OK"

    async def auth_XOAUTH2(self, server, arguments):
        user, bearer, *_ = base64.b64decode(arguments[1]).decode().split("\x01")
        self.logins.append((user, bearer))
        if bearer == f"auth=Bearer {self._password}":
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False)

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=login.password.decode() == self._password, handled=False)


@asynccontextmanager
async def serving_mail(*, starttls=None, tls=None, password=None, utf8=True):
    """`starttls` and `tls` are SSL contexts: one offered after the greeting, one from the start."""
    mail = MailServer(password)

    def session():
        return SMTP(
            mail,
            hostname="localhost",
            tls_context=starttls,
            enable_SMTPUTF8=utf8,
            authenticator=mail.authenticate,
            auth_require_tls=starttls is not None,
        )

    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0, ssl=tls)
    mail.port = server.sockets[0].getsockname()[1]
    mail.url = f"{'smtps' if tls else 'smtp'}://127.0.0.1:{mail.port}"
    try:
        yield mail
    finally:
        server.close()


@pytest.fixture
async def mail_server():
    async with serving_mail() as server:
        yield server
