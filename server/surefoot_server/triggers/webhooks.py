"""`POST /hooks/NAME`."""

import hashlib
import hmac
import logging
from collections.abc import Mapping

from surefoot import transport
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine import Engine, RunRequest
from surefoot_server.engine.state import RequestKey
from surefoot_server.expressions import UNSET, ExpressionError
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.model import Webhook
from surefoot_server.problems import refusal
from surefoot_server.secrets import MissingSecret
from surefoot_server.store import SqlStore

logger = logging.getLogger(__name__)

SIGNATURE_HEADERS = ("x-signature-256", "x-hub-signature-256", "x-signature")


class Webhooks:
    def __init__(self, store: SqlStore, engine: Engine) -> None:
        self._catalog = store.catalog
        self._engine = engine
        self._ports = engine.ports

    async def deliver(self, name: str, headers: Mapping[str, str], raw: bytes) -> str:
        """Gives the run's id. The names of `headers` are in lower case."""
        found = await self._catalog.flow_of_webhook(name)
        if found is None:
            raise refusal("unknown_flow", "no published flow has this webhook")
        flow = found.flow
        (hook,) = (hook for hook in flow.webhooks if hook.name == name)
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
        request = RunRequest(flow.name, inputs, version=found.number, started_by="webhook")
        request.secret_names = [hook.secret]  # Some senders put it in the body too.
        return await self._engine.start(
            request, [RequestKey(f"hook {name} {_digest(it)}") for it in ids]
        )

    def _is_genuine(self, hook: Webhook, headers: Mapping[str, str], raw: bytes) -> bool:
        try:
            secret = self._ports.secrets[hook.secret]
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
            value = await self._ports.sandbox.evaluate(
                hook.dedupe, names, now=self._ports.clock.now(), seed=""
            )
        except ExpressionError as error:
            message = self._ports.secrets.mask_text(f"dedupe: {error.message}")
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
