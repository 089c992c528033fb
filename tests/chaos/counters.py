"""A web server, a mail server and a database that note every side effect, and are slow about it.

Each effect carries a key. Nothing here refuses a key that comes twice.
"""

import asyncio
import email
import time
from collections import defaultdict

from aiohttp import web

# The seconds that an HTTP request or a mail takes. SQL takes half before its commit and half in it.
SLOWNESS = (0.3, 0.9)
# The share of mails and transactions that are turned down, with no effect.
REFUSED = 0.05

_TABLES = (
    "CREATE TABLE effects (key text, began float8, takes float8)",
    """CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS
       $$ BEGIN PERFORM pg_sleep(NEW.takes / 2); RETURN NEW; END $$""",
    f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
       $$ BEGIN IF random() < {REFUSED} THEN RAISE 'refused'; END IF; RETURN NEW; END $$""",
    "CREATE TRIGGER a AFTER INSERT ON effects FOR EACH ROW EXECUTE FUNCTION linger()",
    "CREATE TRIGGER b AFTER INSERT ON effects FOR EACH ROW EXECUTE FUNCTION refuse()",
    """CREATE CONSTRAINT TRIGGER c AFTER INSERT ON effects INITIALLY DEFERRED
       FOR EACH ROW EXECUTE FUNCTION linger()""",
)
INSERT = f"""INSERT INTO effects VALUES (:key, extract(epoch FROM clock_timestamp()),
    {SLOWNESS[0]} + random() * {SLOWNESS[1] - SLOWNESS[0]:.3f})"""


class Counters:
    def __init__(self, site, mail_server, database, random):
        self.post_url = site.route("/effects", self._post)
        self.count_url = site.route("/count", self._count)
        self.smtp_url = mail_server.url
        self.database_url = database.url
        # Set whenever a request or a mail arrives.
        self.arrived = asyncio.Event()
        # For each `group` that requests name, the most that were ever open together.
        self.most_at_once = defaultdict(int)
        self._open = defaultdict(list)
        self._database = database
        self._random = random
        self._effects = []
        mail_server.handle_DATA = self._mail
        database.run(*_TABLES)

    def seen(self):
        """For each key, the start and end of every time that it took effect."""
        seen = defaultdict(list)
        for key, began, takes in self._effects + self._database.run("SELECT * FROM effects"):
            seen[key].append((began, began + takes))
        return dict(seen)

    async def _take_effect(self, key):
        takes = self._random.uniform(*SLOWNESS)
        self._effects.append((key, time.time(), takes))
        self.arrived.set()
        await asyncio.sleep(takes)

    async def _post(self, request):
        key, group = (await request.json())["key"], request.query.get("group")
        self._open[group].append(connection := request.transport)
        if group:  # The request of an executor that has died is over.
            living = sum(bool(one) and not one.is_closing() for one in self._open[group])
            self.most_at_once[group] = max(self.most_at_once[group], living)
        try:
            await self._take_effect(key)
        finally:
            self._open[group].remove(connection)
        return web.json_response({})

    async def _count(self, request):
        return web.json_response(sum(key == request.query["key"] for key, *_ in self._effects))

    async def _mail(self, server, session, envelope):
        if self._random.random() < REFUSED:
            return "451 Try again later"
        await self._take_effect(email.message_from_bytes(envelope.content)["Subject"])
        return "250 OK"
