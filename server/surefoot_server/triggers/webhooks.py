"""`POST /hooks/NAME`."""

import hashlib
import hmac
import logging
from collections.abc import Mapping

from surefoot import transport
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.commands import Commands
from surefoot_server.engine.records import RunRecord
from surefoot_server.expressions import UNSET, ExpressionError
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.model import Webhook
from surefoot_server.intake import Intake
from surefoot_server.problems import refusal
from surefoot_server.secrets import MissingSecret
from surefoot_server.store.receipts import Receipt
from surefoot_server.triggers.triggers import Triggers

logger = logging.getLogger(__name__)

SIGNATURE_HEADERS = ("x-signature-256", "x-hub-signature-256", "x-signature")


class Webhooks:
    def __init__(self, triggers: Triggers, intake: Intake, commands: Commands) -> None:
        self._triggers = triggers
        self._intake = intake
        self._commands = commands
        self._world = commands.scheduler.world

    async def deliver(self, name: str, headers: Mapping[str, str], raw: bytes) -> RunRecord:
        """The names of `headers` are in lower case."""
        found = self._triggers.webhook(name)
        if found is None:
            raise refusal("unknown_flow", "no published flow has this webhook")
        flow, hook = found
        if not self._is_genuine(hook, headers, raw):
            hint = "Send the hook's secret as a bearer token, or sign the body: X-Signature-256."
            raise refusal("unauthenticated", "the secret or signature is missing or wrong", hint)

        body = _parse(raw)
        if isinstance(body, dict) and flow.inputs is not None:
            inputs = bind_inputs(flow, {key: body[key] for key in body if key in flow.inputs})
        else:
            inputs = bind_inputs(flow, body)
        ids = [f"key {key}" for key in [headers.get("idempotency-key")] if key]
        if hook.dedupe:
            ids.append(f"value {await self._dedupe(hook, inputs, body, headers)}")
        blanks = [Receipt(f"hook {name} {_digest(each)}", "") for each in ids]
        return await self._intake.start(
            blanks, lambda: self._commands.start(flow.name, inputs, {}, started_by="webhook")
        )

    def _is_genuine(self, hook: Webhook, headers: Mapping[str, str], raw: bytes) -> bool:
        try:
            secret = self._world.secrets[hook.secret]
        except MissingSecret as missing:
            details = {"webhook": hook.name, "problem": missing.message}
            logger.error("a webhook refuses every delivery", extra=details)
            return False
        if not secret:
            return False
        expected = hmac.new(secret.encode(), raw, "sha256").hexdigest().encode()
        signatures = (headers.get(name, "").lower() for name in SIGNATURE_HEADERS)
        return transport.has_token(headers.items(), secret) or any(
            hmac.compare_digest(given.removeprefix("sha256=").encode(errors="replace"), expected)
            for given in signatures
        )

    async def _dedupe(
        self, hook: Webhook, inputs: Json, body: Json, headers: Mapping[str, str]
    ) -> str:
        assert hook.dedupe
        shown = {name: value for name, value in headers.items() if name != "authorization"}
        names = {"inputs": inputs, "body": body, "headers": shown}
        try:
            value = await self._world.sandbox.evaluate(
                hook.dedupe, names, now=self._world.clock.now(), seed=""
            )
        except ExpressionError as error:
            message = self._world.secrets.mask_text(f"dedupe: {error.message}")
            raise refusal("expression_error", message) from None
        if value is UNSET or value in (None, ""):  # Or all such deliveries would count as one.
            raise refusal("invalid_input", "the delivery lacks the value that `dedupe` reads")
        return data.dump(value)


def _parse(raw: bytes) -> Json:
    try:
        return data.parse(raw) if raw.strip() else {}
    except data.TooLarge as error:
        raise refusal("too_large", f"the body: {error}") from None
    except data.InvalidData as error:
        raise refusal("invalid_input", f"the body is {error}") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
