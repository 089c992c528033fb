"""The engine in virtual time, for tests that need several runs, a restart or a late result."""

import asyncio
import functools
import itertools
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

from surefoot_server import data
from surefoot_server.engine import RunRequest
from surefoot_server.engine.ports import KnownOutcome, Outcome
from surefoot_server.engine.state import (
    ApprovalAnswer,
    Approve,
    Cancel,
    Reconcile,
    Replay,
    RequestKey,
    Resume,
)
from surefoot_server.expressions import parse_value
from surefoot_server.secrets import Sealer
from surefoot_server.store import SqliteDatabase
from surefoot_server.testing.harness import Harness
from surefoot_server.testing.mocks import Answer, Mocks
from surefoot_server.testing.virtual_time import START, VirtualClock
from tests.store.postgres import BlockingPostgres, take_all_partitions

LOST = Answer(Outcome("lost", code="executor_lost", message="lost"))


def gives(output=1, takes=0):
    return Answer(Outcome("success"), parse_value(output), takes)


def fails(code="broken", takes=0, **fields):
    return Answer(Outcome("failure", code=code, **{"effect": "possible"} | fields), takes=takes)


class Executors(Mocks):
    """Mocks that keep all that they were sent, and can be away or report late."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.ready = True
        self.sent = defaultdict(list)  # Each attempt's work, by path.
        # For each attempt's work, when it came and the work that had not yet ended then.
        self.arrivals = {}
        self.late = defaultdict(asyncio.Queue)  # By path.
        self.log = []  # The lines that every attempt prints.
        self.served = asyncio.Queue()
        self._unended = []

    def serves(self, kind):
        return self.ready

    async def newly_served(self):
        while True:
            yield await self.served.get()

    def call(self, flow, step, attempt, assignment, recorder):
        work = super().call(flow, step, attempt, assignment, recorder)
        if work not in self.sent[step.path]:
            self.sent[step.path].append(work)
            self._unended = [other for other in self._unended if other.result is None]
            self.arrivals[work] = self.clock.now(), self._unended[:]
            self._unended.append(work)
        if self.log:
            recorder.log(self.log)
        return work

    def late_call(self, step, attempt, recorder):
        return _LateCall(self.late[step.path])


class _LateCall(KnownOutcome):
    async def outcome(self):
        return await self.known.get()


class _Connection(sqlite3.Connection):
    def commit(self):
        self.on_commit(super().commit)


@functools.cache
def _empty_database():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        SqliteDatabase.in_memory(connection)
        return connection.serialize()


@functools.cache
def sealer(key):
    return Sealer([key * 32])


def at_once(reading):
    """The result of a read of the database in memory, which never has to wait."""
    try:
        reading.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("the read had to wait")


def listed(items):
    async def gather():
        return [item async for item in items]

    return at_once(gather())


@dataclass
class Commands:
    rig: "Rig"

    def cancel(self, run):
        return self.rig.send(Cancel(run))

    def resume(self, run, **options):
        return self.rig.send(Resume(run, **options))

    def replay(self, run, **options):
        return self.rig.send(Replay(run, **options))

    def approve(self, run, path, rejected=False, by="", comment="", tries=None):
        return self.rig.send(Approve(run, path, ApprovalAnswer(rejected, by, comment), tries))

    def reconcile(self, run, path, attempt, verdict, output=None, note="", tries=None):
        return self.rig.send(Reconcile(run, path, attempt, verdict, data.dump(output), note, tries))


class Rig:
    def __init__(self, sandbox, answers=None, most_walks=1000, postgres=None):
        """With the URL of an empty PostgreSQL database, it uses that in place of `sql`."""
        self.clock = VirtualClock()
        self.answers = {} if answers is None else answers
        self.executors = Executors(self.answers, self.clock, sandbox)
        self.commands = Commands(self)
        self.secrets = {}
        self.key = "k"
        self.most_walks = most_walks
        self.commits = 0
        # "before" or "after", by the number of the commit at which the engine is to crash.
        self.crashes = {}
        # What each commit raises in place of committing.
        self.fault = None
        self.sql = sqlite3.connect(":memory:", isolation_level=None, factory=_Connection)
        self.sql.deserialize(_empty_database())
        self.sql.on_commit = self._commit
        self.postgres = postgres and BlockingPostgres(postgres, self._commit)
        self._requests = itertools.count()
        self._in_flight = set()
        self._is_open = asyncio.Event()

    def play(self, work):
        async def within_harness():
            crashes, self.crashes = self.crashes, {}
            await self._open()
            self.crashes = crashes
            try:
                return await work()
            finally:
                await self.harness.close()

        with closing(self.sql), closing(self.postgres.connection if self.postgres else self.sql):
            return self.clock.run(within_harness())

    @property
    def store(self):
        return self.harness.store

    @property
    def calls(self):
        return self.executors.calls

    @property
    def elapsed(self):
        return round(self.clock.now() - START, 3)

    async def publish(self, flows):
        await self.request(lambda _: self.harness.publish(flows))

    async def start(self, flow, *subflows, inputs=None, **options):
        """Publishes the flows that are new or changed, and gives the id of a new run."""
        for each in (*subflows, flow):
            latest = (await self.store.flow_status(each.name)).latest
            if not latest or (await self.store.flow(each.name, latest)).document != each.document:
                await self.publish([each])
        wanted = RunRequest(flow.name, inputs, **options)
        return await self.request(lambda key: self.harness.engine.start(wanted, [key]))

    async def send(self, command):
        return await self.request(lambda key: self.harness.engine.send(command, key))

    async def request(self, send):
        """As a client does: after a crash it sends the request again, with the same key."""
        key = RequestKey(str(next(self._requests)))
        while True:
            while not self._is_open.is_set():
                await self._is_open.wait()
            self._in_flight.add(sending := asyncio.create_task(send(key)))
            await asyncio.wait([sending])
            self._in_flight.discard(sending)
            if not sending.cancelled():
                return sending.result()

    async def rest(self, seconds=float("inf")):
        await self.clock.rest(self.clock.now() + seconds)

    async def restart(self, down_for=0):
        await self.harness.close()
        await self.rest(down_for)
        await self._open()

    def run(self, run_id):
        return at_once(self.harness.run(run_id))

    def query(self, query):
        return at_once(self.store.database.fetch(query))

    def records(self, run_id):
        return at_once(self.harness.steps(self.run(run_id)))

    def steps(self, run_id):
        """The last record at each path."""
        steps = sorted(self.records(run_id), key=lambda step: step.position)
        return {step.path: step for step in steps}

    def logs(self, run_id):
        return [entry for _, entry in listed(self.store.history.logs(self.run(run_id)))]

    async def _open(self):
        database = self.postgres or SqliteDatabase.in_memory(self.sql)
        self.harness = Harness(
            database, self.executors, self.secrets, self.most_walks, sealer(self.key)
        )
        if self.postgres:
            await take_all_partitions(self.store)
        await self.harness.engine.start_up()
        self._is_open.set()

    def _commit(self, commit):
        if self.fault:
            raise self.fault
        self.commits += 1
        crash = self.crashes.get(self.commits)
        (
            self.postgres.connection if self.postgres else self.sql
        ).rollback() if crash == "before" else commit()
        if crash:
            self._is_open.clear()
            for request in self._in_flight:
                request.cancel()
            self._in_flight = {asyncio.create_task(self._recover())}
            raise asyncio.CancelledError  # So nobody hears how the commit ended.

    async def _recover(self):
        await self.harness.close()
        await self._open()


def virtual(test):
    """Runs an async test on the clock of its `rig`."""

    @functools.wraps(test)
    def run(rig, **fixtures):
        rig.play(lambda: test(rig, **fixtures))

    return run
