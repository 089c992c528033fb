"""How each kind of sender proves a webhook's secret, names its deliveries and tests the address."""

import base64
import hmac
from collections.abc import Iterable

from surefoot import transport
from surefoot_server.data import Json
from surefoot_server.triggers.deliveries import Delivery, parse_json

# As Stripe, Slack and Standard Webhooks all advise.
_TOLERANCE = 300


class Sender:
    """Any program: a bearer token, or the body's HMAC-SHA256 in hex."""

    hint = "Send the hook's secret as a bearer token, or sign the body: X-Signature-256."
    acknowledgement = 202

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        names = "x-signature-256", "x-hub-signature-256", "x-signature"
        given = (delivery.header(name).lower().removeprefix("sha256=") for name in names)
        is_bearer = transport.has_token(delivery.headers.items(), secret)
        return is_bearer or _any_equal(given, _sign(secret.encode(), "", delivery).hex())

    def body(self, delivery: Delivery) -> Json:
        return delivery.body()

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        """It is the same when the sender tries again."""
        return None

    def answer_to_ping(self, delivery: Delivery, body: Json) -> Json:
        """None unless the delivery only tests the address."""
        return None

    def is_unsigned_ping(self, delivery: Delivery) -> bool:
        return False


class _Named(Sender):
    # Some of these send again on anything else.
    acknowledgement = 200


class _GitHub(_Named):
    hint = "Give GitHub the hook's secret, with which it sets X-Hub-Signature-256."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        expected = "sha256=" + _sign(secret.encode(), "", delivery).hex()
        return _any_equal([delivery.header("x-hub-signature-256")], expected)

    def body(self, delivery: Delivery) -> Json:
        return _payload(delivery)

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        return delivery.header("x-github-delivery")

    def answer_to_ping(self, delivery: Delivery, body: Json) -> Json:
        return {} if delivery.header("x-github-event") == "ping" else None


class _GitLab(_Named):
    """With a signing token it follows Standard Webhooks. A secret token is sent as it is."""

    hint = "Set the webhook's signing token, whsec_…, or its secret token, as the hook's secret."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        is_signed = _Standard().is_genuine(delivery, secret, now)
        return is_signed or _any_equal([delivery.header("x-gitlab-token")], secret)

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        if message := delivery.header("webhook-id"):
            return message
        # `Idempotency-Key` counts for every sender.
        if delivery.header("idempotency-key") or not (
            event := delivery.header("x-gitlab-event-uuid")
        ):
            return None
        # Before 17.4 there is only this id, which the events that one event causes share with it.
        return [event, _sign(b"", "", delivery).hex()]


class _Stripe(_Named):
    hint = "Set the endpoint's signing secret, whsec_…, and check this server's clock."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        pairs = [
            part.strip().partition("=") for part in delivery.header("stripe-signature").split(",")
        ]
        time = next((value for name, _, value in pairs if name == "t"), "")
        given = (value for name, _, value in pairs if name == "v1")
        return _is_recent(time, now) and _any_equal(
            given, _sign(secret.encode(), f"{time}.", delivery).hex()
        )

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        return _member(body, "id")

    def answer_to_ping(self, delivery: Delivery, body: Json) -> Json:
        return {} if _member(body, "type") == "v2.core.event_destination.ping" else None


class _Slack(_Named):
    hint = "Set the app's signing secret, and check this server's clock."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        time = delivery.header("x-slack-request-timestamp")
        return _is_recent(time, now) and _any_equal(
            [delivery.header("x-slack-signature")],
            "v0=" + _sign(secret.encode(), f"v0:{time}:", delivery).hex(),
        )

    def body(self, delivery: Delivery) -> Json:
        return _payload(delivery)

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        return _member(body, "event_id") or _member(body, "trigger_id")

    def answer_to_ping(self, delivery: Delivery, body: Json) -> Json:
        if _member(body, "type") == "url_verification":
            return {"challenge": _member(body, "challenge")}
        return None

    def is_unsigned_ping(self, delivery: Delivery) -> bool:
        """Slack's check of the certificate of a slash command's address."""
        return delivery.is_form and b"ssl_check=1" in delivery.raw[:256].split(b"&")


class _Shopify(_Named):
    hint = "Set the app's client secret, with which Shopify sets X-Shopify-Hmac-SHA256."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        expected = base64.b64encode(_sign(secret.encode(), "", delivery)).decode()
        return _any_equal([self._header(delivery, "hmac-sha256")], expected)

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        return self._header(delivery, "webhook-id") or self._header(delivery, "event-id")

    def _header(self, delivery: Delivery, name: str) -> str:
        """Shopify's Events leave out the `X-` that its webhooks have."""
        return delivery.header(f"x-shopify-{name}") or delivery.header(f"shopify-{name}")


class _Standard(_Named):
    """Standard Webhooks. Svix sends the same headers under its own name."""

    hint = "Set the endpoint's secret, whsec_…, and check this server's clock."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        message, time, signatures = (
            self._header(delivery, it) for it in ("id", "timestamp", "signature")
        )
        try:
            key = base64.b64decode(secret.removeprefix("whsec_") + "==", altchars=b"-_")
        except ValueError:
            return False
        if not (key and message and _is_recent(time, now)):
            return False
        expected = base64.b64encode(_sign(key, f"{message}.{time}.", delivery)).decode()
        return _any_equal(signatures.split(), f"v1,{expected}")

    def delivery_id(self, delivery: Delivery, body: Json) -> Json:
        return self._header(delivery, "id")

    def _header(self, delivery: Delivery, name: str) -> str:
        return delivery.header(f"webhook-{name}") or delivery.header(f"svix-{name}")


class _Url(_Named):
    hint = "Add ?token= and the hook's secret, URL-encoded, to the address."

    def is_genuine(self, delivery: Delivery, secret: str, now: float) -> bool:
        token = delivery.query.get("token")
        return isinstance(token, str) and _any_equal([token], secret)


# By the value of `verify`.
SENDERS: dict[str | None, Sender] = {
    None: Sender(),
    "github": _GitHub(),
    "gitlab": _GitLab(),
    "stripe": _Stripe(),
    "slack": _Slack(),
    "shopify": _Shopify(),
    "standard": _Standard(),
    "url": _Url(),
}


def _sign(key: bytes, prefix: str, delivery: Delivery) -> bytes:
    return hmac.digest(key, prefix.encode(errors="replace") + delivery.raw, "sha256")


def _any_equal(given: Iterable[str], expected: str) -> bool:
    wanted = expected.encode(errors="surrogatepass")
    return any(hmac.compare_digest(it.encode(errors="surrogatepass"), wanted) for it in given)


def _is_recent(time: str, now: float) -> bool:
    return (
        time.isascii()
        and time.isdecimal()
        and len(time) < 20
        and abs(now - int(time)) <= _TOLERANCE
    )


def _payload(delivery: Delivery) -> Json:
    """These senders may wrap their JSON in a form's one field."""
    body = delivery.body()
    is_wrapped = (
        delivery.is_form and body.keys() == {"payload"} and isinstance(body["payload"], str)
    )
    return parse_json(body["payload"]) if is_wrapped else body


def _member(body: Json, name: str) -> Json:
    return body.get(name) if isinstance(body, dict) else None
