"""The engine in virtual time, for tests that need several runs, a restart or a late result."""

import asyncio
import functools
import sqlite3
from collections import defaultdict
from contextlib import closing

from surefoot_server.engine.world import Outcome
from surefoot_server.expressions import parse_value
from surefoot_server.rehearsal.mocks import Answer, Mocks
from surefoot_server.rehearsal.stage import Stage
from surefoot_server.rehearsal.virtual_time import START, VirtualClock
from surefoot_server.store.database import Database
from surefoot_server.store.history import History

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
        self.late = defaultdict(asyncio.Queue)  # By path.
        self.log = []  # The lines that every attempt prints.

    def serves(self, kind):
        return self.ready

    def call(self, step, attempt, assignment, on_log):
        work = super().call(step, attempt, assignment, on_log)
        if work not in self.sent[step.path]:
            self.sent[step.path].append(work)
        if self.log:
            on_log(self.log)
        return work

    async def late_outcome(self, step, attempt):
        return await self.late[step.path].get()


class _Connection(sqlite3.Connection):
    def commit(self):
        self.on_commit(super().commit)


@functools.cache
def _empty_database():
    with closing(Database.in_memory()) as database:
        return database.writing.serialize()


class Rig:
    def __init__(self, sandbox, answers=None, most_walks=1000):
        self.clock = VirtualClock()
        self.answers = {} if answers is None else answers
        self.executors = Executors(self.answers, self.clock, sandbox)
        self.secrets = {}
        self.most_walks = most_walks
        self.commits = 0
        # "before" or "after", by the number of the commit at which the engine is to crash.
        self.crashes = {}
        self.sql = sqlite3.connect(":memory:", isolation_level=None, factory=_Connection)
        self.sql.deserialize(_empty_database())
        self.sql.on_commit = self._commit

    def play(self, work):
        async def staged():
            self._open()
            try:
                return await work()
            finally:
                await self.stage.close()

        with closing(self.sql):
            return self.clock.run(staged())

    @property
    def commands(self):
        return self.stage.commands

    @property
    def calls(self):
        return self.executors.calls

    @property
    def elapsed(self):
        return round(self.clock.now() - START, 3)

    def start(self, flow, *subflows, inputs=None, **options):
        """Publishes the flows that are new or changed, and gives the id of a new run."""
        store = self.stage.store
        for each in (*subflows, flow):
            latest = store.latest_version(each.name)
            if latest is None or store.flow(each.name, latest).document != each.document:
                self.stage.publish([each])
        return self.commands.start(flow.name, inputs, {}, **options).id

    async def rest(self, seconds=float("inf")):
        await self.clock.rest(self.clock.now() + seconds)

    async def restart(self, down_for=0):
        await self.stage.close()
        await self.rest(down_for)
        self._open()

    def run(self, run_id):
        return self.commands.run(run_id)

    def steps(self, run_id):
        """The last record at each path."""
        steps = sorted(self.stage.steps(self.run(run_id)), key=lambda step: step.position)
        return {step.path: step for step in steps}

    def logs(self, run_id):
        return [entry for _, entry in History(self.stage.store.database).logs(self.run(run_id), 0)]

    def _open(self):
        database = Database(self.sql, self.sql, None)
        self.stage = Stage(database, self.executors, self.secrets, self.most_walks)

    def _commit(self, commit):
        self.commits += 1
        crash = self.crashes.get(self.commits)
        self.sql.rollback() if crash == "before" else commit()
        if crash:
            self.stage.store.writer.close()  # So nobody hears how the commit ended.
            self._recovery = asyncio.create_task(self._recover())

    async def _recover(self):
        await self.stage.close()
        self._open()


def virtual(test):
    """Runs an async test on the clock of its `rig`."""

    @functools.wraps(test)
    def run(rig, **fixtures):
        rig.play(lambda: test(rig, **fixtures))

    return run
