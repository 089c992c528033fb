import sqlite3
from contextlib import closing

import pytest

from surefoot_console import create_app
from surefoot_executors import email, http, sql
from surefoot_executors.kit import Settings, serving
from tests.services.orchestrator import orchestrator
from tests.services.smtp import mail_server  # noqa: F401


@pytest.fixture
async def server(tmp_path, monkeypatch, mail_server):  # noqa: F811
    """An orchestrator with the console, and a database and a mail server among its secrets."""
    with closing(sqlite3.connect(tmp_path / "billing.db")) as database, database:
        database.execute("CREATE TABLE invoices (email, name, age)")
        rows = [("ann@example.com", "Ann", 45), ("bo@example.com", "Bo", 31), ("c@d.e", "Cy", 2)]
        database.executemany("INSERT INTO invoices VALUES (?, ?, ?)", rows)
    monkeypatch.setenv("SUREFOOT_SECRET_BILLING_DB", f"sqlite:///{tmp_path}/billing.db")
    monkeypatch.setenv("SUREFOOT_SECRET_SMTP", mail_server.url)
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", "hush-hush-1234")
    async with serving([sql.KIND, email.KIND, http.KIND], Settings(token="executor")) as executor:
        settings = {"http": "127.0.0.1:0", "executors": (executor,), "executor_token": "executor"}
        async with orchestrator(tmp_path / "data", create_app, **settings) as server:
            server.url = f"http://{server.http_address}"
            yield server
            server.hurry()
