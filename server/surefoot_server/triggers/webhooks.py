"""`POST /hooks/NAME`: from a delivery to a run or an event."""

import asyncio
import hashlib
import logging
from contextlib import suppress
from typing import NamedTuple

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine import Engine, RunRequest
from surefoot_server.engine.state import RequestKey
from surefoot_server.engine.walk import new_id
from surefoot_server.expressions import UNSET, ExpressionError, Value
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.model import Flow, Send, Webhook
from surefoot_server.problems import refusal
from surefoot_server.secrets import MissingSecret
from surefoot_server.store import SqlStore
from surefoot_server.triggers.deliveries import Delivery
from surefoot_server.triggers.senders import SENDERS, Sender

logger = logging.getLogger(__name__)

# They hold the hook's secret itself, so expressions do not see them.
_SECRET_HEADERS = ("authorization", "x-gitlab-token")


class Answer(NamedTuple):
    status: int
    json: str


class Webhooks:
    def __init__(self, store: SqlStore, engine: Engine) -> None:
        self._store = store
        self._engine = engine
        self._ports = engine.ports

    async def deliver(self, name: str, delivery: Delivery) -> Answer:
        """Raises Refused, and then nothing has happened."""
        found = await self._store.catalog.flow_of_webhook(name)
        if found is None:
            raise refusal("unknown_flow", "no published flow has this webhook")
        (hook,) = (hook for hook in found.flow.webhooks if hook.name == name)
        sender = SENDERS[hook.verify]
        if sender.is_unsigned_ping(delivery):
            return Answer(200, "{}")
        self._check_secret(hook, sender, delivery)
        body = sender.body(delivery)
        if (pong := sender.answer_to_ping(delivery, body)) is not None:
            return Answer(200, data.dump(pong))

        names = _names(hook, delivery, body)
        if hook.when and not await self._evaluate(hook.when, names, "when", is_condition=True):
            return Answer(sender.acknowledgement, '{"ignored":true}')
        names["inputs"] = inputs = {} if hook.send else await self._inputs(found.flow, hook, names)
        if hook.dedupe and not hook.send:
            names["inputs"] = bind_inputs(found.flow, inputs)
        keys = await self._keys(hook, names, sender.delivery_id(delivery, body))
        if hook.send:
            await self._send(hook.send, names, keys)
            return Answer(sender.acknowledgement, data.dump({"event": hook.send.event}))

        request = RunRequest(found.flow.name, inputs, version=found.number, started_by="webhook")
        request.secret_names = [hook.secret]  # Some senders put it in the body too.
        run_id = await self._engine.start(request, keys)
        if hook.respond_within:
            # The run has been accepted, so nothing from here on may read as a refusal.
            with suppress(TimeoutError, OSError, MemoryError):
                async with asyncio.timeout(hook.respond_within):
                    if result := await self._result(run_id):
                        return Answer(200, result)
        return Answer(sender.acknowledgement, data.dump({"run_id": run_id}))

    def _check_secret(self, hook: Webhook, sender: Sender, delivery: Delivery) -> None:
        try:
            secret = self._ports.secrets[hook.secret].strip()
        except MissingSecret as missing:
            details = {"webhook": hook.name, "problem": missing.message}
            logger.error("a webhook refuses every delivery", extra=details)
            secret = ""
        if not (secret and sender.is_genuine(delivery, secret, self._ports.clock.now())):
            message = "the secret or signature is missing or wrong"
            raise refusal("unauthenticated", message, sender.hint)

    async def _inputs(self, flow: Flow, hook: Webhook, names: dict[str, Json]) -> Json:
        if hook.inputs:
            inputs = await self._evaluate(hook.inputs, names, "inputs")
            return None if inputs is UNSET else inputs
        body = names["body"]
        if isinstance(body, dict) and flow.inputs is not None:
            return {key: value for key, value in body.items() if key in flow.inputs}
        return body

    async def _keys(self, hook: Webhook, names: dict[str, Json], own_id: Json) -> list[RequestKey]:
        """A delivery is a repeat if any of these has come before."""
        ids = [f"key {key}" for key in [names["headers"].get("idempotency-key")] if key]
        if own_id:
            ids.append(f"delivery {data.dump(own_id)}")
        if hook.dedupe:
            ids.append(f"value {data.dump(await self._required(hook.dedupe, names, 'dedupe'))}")
        digests = (hashlib.sha256(it.encode(errors="surrogatepass")).hexdigest() for it in ids)
        return [RequestKey(f"hook {hook.name} {digest}") for digest in digests]

    async def _send(self, send: Send, names: dict[str, Json], keys: list[RequestKey]) -> None:
        key = await self._required(send.key, names, "key") if send.key else ""
        value = await self._evaluate(send.data, names, "data") if send.data else names["body"]
        await self._engine.send_event(send.event, key, None if value is UNSET else value, keys)

    async def _required(self, value: Value, names: dict[str, Json], setting: str) -> Json:
        """Without it, all such deliveries would count as one."""
        found = await self._evaluate(value, names, setting)
        if found is UNSET or found in (None, ""):
            raise refusal("invalid_input", f"the delivery lacks the value that `{setting}` reads")
        return found

    async def _evaluate(
        self, value: Json, names: dict[str, Json], setting: str, is_condition: bool = False
    ) -> Json:
        sandbox = self._ports.sandbox
        try:
            evaluate = sandbox.test if is_condition else sandbox.evaluate
            return await evaluate(value, names, now=self._ports.clock.now(), seed=new_id())
        except ExpressionError as error:
            raise refusal("expression_error", f"{setting}: {error.message}") from None

    async def _result(self, run_id: str) -> str | None:
        changed, history = asyncio.Event(), self._store.history
        with self._store.watch(f"run {run_id}", changed):
            while (stored := await history.run(run_id)) and stored.record.ended_at is None:
                await changed.wait()
                changed.clear()
        if stored is None:
            return None
        run = stored.record
        error = run.error.as_data() if run.error and run.status == "failed" else None
        head = data.dump({"run_id": run.id, "status": run.status, "error": error})
        return f'{head[:-1]},"output":{stored.output_json or "null"}}}'


def _names(hook: Webhook, delivery: Delivery, body: Json) -> dict[str, Json]:
    headers = {name: it for name, it in delivery.headers.items() if name not in _SECRET_HEADERS}
    query = {
        name: it for name, it in delivery.query.items() if (name, hook.verify) != ("token", "url")
    }
    return {"body": body, "headers": headers, "query": query}
