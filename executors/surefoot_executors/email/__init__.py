"""The `email` step: one message, sent over SMTP."""

import asyncio
from typing import Any

from surefoot_executors.email.message import EmailConfig, compose
from surefoot_executors.email.server import Server
from surefoot_executors.email.smtp import Delivery
from surefoot_executors.kit import Attempt, Failure, Kind


async def run(config: EmailConfig, attempt: Attempt) -> dict[str, Any]:
    attempt.effect = "none"
    try:
        server = Server.parse(config.server)
        message = await asyncio.to_thread(compose, config, attempt.step_key)
    except ValueError as error:
        raise Failure("email_failed", str(error), effect="none") from None

    delivery = Delivery(message, attempt)
    cause = ""
    try:
        await delivery.send(server)
    except (Failure, asyncio.CancelledError) as error:
        # Once anyone has the message, a failure must say who, or a retry would mail them again.
        if not (delivery.accepted or config.envelope_to):
            raise
        cause = error.message if isinstance(error, Failure) else "the attempt was stopped"

    settled = {*delivery.accepted, *delivery.unconfirmed}
    refused = {
        address: delivery.refusals.get(address, f"not sent: {cause}")
        for address in message.recipients
        if address not in settled
    }
    output = {"message_id": message.id, "accepted": delivery.accepted, "refused": list(refused)}
    if not (refused or delivery.unconfirmed):
        return output
    details = {**output, "reasons": refused}
    sent = f"sent to {', '.join(delivery.accepted) or 'others by an earlier attempt'}"
    if delivery.unconfirmed:
        raise Failure(
            "email_failed",
            f"{sent}, and perhaps to {', '.join(delivery.unconfirmed)}: {cause}",
            details={**details, "unconfirmed": delivery.unconfirmed},
            effect="unknown",
        )
    reasons = "; ".join(f"{address} ({reason})" for address, reason in refused.items())
    raise Failure("email_partly_refused", f"{sent}, but not to {reasons}", details=details)


KIND = Kind("email", run, config=EmailConfig)
