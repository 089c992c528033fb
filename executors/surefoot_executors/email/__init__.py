"""The `email` step: one message, sent over SMTP."""

import asyncio
from typing import Any

from surefoot_executors.email.message import EmailConfig, compose
from surefoot_executors.email.smtp import Server, deliver
from surefoot_executors.kit import Attempt, Failure, Kind


async def run(config: EmailConfig, attempt: Attempt) -> dict[str, Any]:
    attempt.effect = "none"
    try:
        server = Server.parse(config.server)
        message = await asyncio.to_thread(compose, config, attempt.step_key)
    except ValueError as error:
        raise Failure("email_failed", str(error), effect="none") from None

    refused = await deliver(message, server, attempt)
    accepted = [address for address in message.recipients if address not in refused]
    output = {"message_id": message.id, "accepted": accepted, "refused": list(refused)}
    if refused:
        reasons = "; ".join(f"{address} ({reason})" for address, reason in refused.items())
        raise Failure(
            "email_partly_refused",
            f"sent to {', '.join(accepted)}, but the server refused {reasons}",
            details={**output, "reasons": refused},
            effect="possible",
        )
    return output


KIND = Kind("email", run, config=EmailConfig)
