"""What is done to the processes, to the links between them and to the database."""

import asyncio
import resource
import signal
import sqlite3
import time
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial

LEASE, GRACE = 3, 1
PAST_A_NODES_LEASE = 9


@asynccontextmanager
async def killed(victim):
    await victim.kill()
    yield
    await victim.start()


@asynccontextmanager
async def frozen(victim):
    victim.process.send_signal(signal.SIGSTOP)
    yield
    victim.process.send_signal(signal.SIGCONT)


@asynccontextmanager
async def cut_off(victim):
    victim.link.go_down()
    yield
    victim.link.up = True


@asynccontextmanager
async def database_locked(victim):
    file = victim.log.parent / ".surefoot/surefoot.db"
    with closing(sqlite3.connect(file, timeout=60, check_same_thread=False)) as database:
        await asyncio.to_thread(database.execute, "BEGIN IMMEDIATE")
        yield


@asynccontextmanager
async def limited(limit, value, victim):
    before = resource.prlimit(victim.process.pid, limit)
    resource.prlimit(victim.process.pid, limit, (value, before[1]))
    yield
    resource.prlimit(victim.process.pid, limit, before)


@asynccontextmanager
async def stopped(victim):
    victim.http_address = None
    victim.process.terminate()
    assert await victim.exited() == 0
    yield
    await victim.start()


@asynccontextmanager
async def database_cut_off(victim):
    for link in victim.database_links:
        link.go_down()
    yield
    for link in victim.database_links:
        link.up = True


@asynccontextmanager
async def failed_over(victim):
    await victim.kill()
    yield
    await victim.promote()


HARMS = {
    "SIGTERM": stopped,
    "database cut off": database_cut_off,
    "failover": failed_over,
    "SIGKILL": killed,
    "SIGSTOP": frozen,
    "link cut": cut_off,
    "locked database": database_locked,
    # No file can grow, which needs no disk of its own.
    "full database": partial(limited, resource.RLIMIT_FSIZE, 1),
    "no descriptors": partial(limited, resource.RLIMIT_NOFILE, 3),
}
OF_THE_MACHINE = ("locked database", "full database", "no descriptors")


@dataclass
class Fault:
    kind: str  # One of HARMS.
    victim: object
    lasts: float
    struck_at: float = 0
    over_at: float = 0

    @property
    def hits_orchestrator(self):
        return self.victim.name.startswith(("serve", "PostgreSQL"))

    @property
    def label(self):
        name = self.victim.name.rstrip("0123456789")
        return f"{self.kind}, {'orchestrator' if name == 'serve' else name}"

    async def happen(self):
        self.struck_at = time.time()
        async with HARMS[self.kind](self.victim):
            await asyncio.sleep(self.lasts)
        self.over_at = time.time()


def mixed(rounds, longest):
    """A round is five faults, one of each sort. `longest` is that of an executor's freeze."""

    def plan(random, deployment):
        def seconds(short, long, one_in):
            return long if random.randrange(one_in) == 0 else random.uniform(0, short)

        server = partial(random.choice, deployment.servers)
        executor = partial(random.choice, deployment.executors)
        faults = []
        for _ in range(rounds):
            faults += [
                Fault("SIGKILL", server(), seconds(0.1, LEASE + GRACE, 10)),
                Fault("SIGSTOP", server(), seconds(1, LEASE + GRACE, 6)),
                Fault("SIGKILL", executor(), seconds(0.1, 2 * LEASE + GRACE, 10)),
                Fault("SIGSTOP", executor(), seconds(1.5, longest, 10)),
                Fault("link cut", executor(), seconds(0.5, 2 * LEASE + GRACE, 5)),
            ]
        random.shuffle(faults)
        return faults

    return plan


def of_a_cluster(rounds):
    """A round gives the nodes four faults, and every third kills PostgreSQL. It fails over once."""

    def plan(random, deployment):
        def seconds():
            return PAST_A_NODES_LEASE if random.randrange(3) == 0 else random.uniform(0, 1)

        faults = []
        for number in range(rounds):
            node = partial(random.choice, deployment.servers)
            faults += [Fault(kind, node(), seconds()) for kind in ("SIGSTOP", "database cut off")]
            faults += [Fault(kind, node(), random.uniform(0, 1)) for kind in ("SIGKILL", "SIGTERM")]
            if number % 3 == 1:
                faults.append(Fault("SIGKILL", deployment.database, random.uniform(0, 2)))
        random.shuffle(faults)
        faults.insert(len(faults) * 3 // 4, Fault("failover", deployment.database, 1))
        return faults

    return plan


def bad_day(rounds, kills_executors=False):
    """A round kills and freezes the orchestrator, and gives it each fault of the machine."""

    def plan(random, deployment):
        faults = []
        for _ in range(rounds):
            server = random.choice(deployment.servers)
            faults += [Fault(kind, server, random.uniform(0, 1)) for kind in ("SIGKILL", "SIGSTOP")]
            faults += [Fault(kind, server, random.uniform(1, 2.5)) for kind in OF_THE_MACHINE]
            if kills_executors:
                faults.append(Fault("SIGKILL", random.choice(deployment.executors), 0))
        random.shuffle(faults)
        return faults

    return plan
