"""The reminders example, run for real. tests/engine/test_cases.py runs the examples' flow tests."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.cli.shell import Shell
from tests.services.smtp import serving_mail

FLOW = Path(__file__).parents[2] / "examples/reminders/flow.yaml"


async def test_one_recipient_is_refused_and_every_other_mail_arrives_once(tmp_path):
    overdue = [(number, f"Zoë {number}", f"to{number}@example.com", 45, 0) for number in range(12)]
    others = [(20, "Paid", "paid@example.com", 45, 1), (21, "New", "new@example.com", 3, 0)]
    with closing(sqlite3.connect(tmp_path / "billing.db")) as database, database:
        database.execute("CREATE TABLE invoices (number, name, email, age, paid)")
        database.executemany("INSERT INTO invoices VALUES (?, ?, ?, ?, ?)", overdue + others)

    async with serving_mail() as server:
        server.refuse["to7@example.com"] = "550 No such user"
        secrets = {
            "SUREFOOT_SECRET_BILLING_DB": f"sqlite:///{tmp_path}/billing.db",
            "SUREFOOT_SECRET_SMTP": server.url,
        }
        with closing(Shell(tmp_path)) as shell:
            run = await asyncio.to_thread(shell.json, "run", FLOW, status=3, env=secrets)

    assert (run["status"], run["output"]) == ("completed_with_errors", {"sent": 11, "unsent": [7]})
    arrived = [(*mail.recipients, mail.message.get_content().strip()) for mail in server.mails]
    assert sorted(arrived) == sorted(
        (email, f"Hello {name}, invoice {number} is still open.")
        for number, name, email, *_ in overdue
        if number != 7
    )
