"""What is done to the processes and to the links between them."""

import asyncio
import signal
import time
from dataclasses import dataclass

LEASE, GRACE = 3, 1


@dataclass
class Fault:
    kind: str  # SIGKILL, SIGSTOP or cut.
    victim: object
    # How long until it is started again, thawed or connected again.
    lasts: float
    struck_at: float = 0
    over_at: float = 0

    @property
    def label(self):
        if self.kind == "cut":
            return "cut links"
        return f"{self.kind}, {'orchestrator' if self.victim.name == 'serve' else 'executor'}"

    async def happen(self):
        victim, self.struck_at = self.victim, time.time()
        if self.kind == "SIGKILL":
            await victim.kill()
            await asyncio.sleep(self.lasts)
            await victim.start()
        elif self.kind == "SIGSTOP":
            victim.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(self.lasts)
            victim.process.send_signal(signal.SIGCONT)
        else:
            victim.link.go_down()
            await asyncio.sleep(self.lasts)
            victim.link.up = True
        self.over_at = time.time()


def mixed(rounds, longest):
    """A round is five faults, one of each sort. `longest` is that of an executor's freeze."""

    def plan(random, server, executors):
        def seconds(short, long, one_in):
            return long if random.randrange(one_in) == 0 else random.uniform(0, short)

        faults = []
        for _ in range(rounds):
            faults += [
                Fault("SIGKILL", server, seconds(0.1, LEASE + GRACE, 10)),
                Fault("SIGSTOP", server, seconds(1, LEASE + GRACE, 6)),
                Fault("SIGKILL", random.choice(executors), seconds(0.1, 2 * LEASE + GRACE, 10)),
                Fault("SIGSTOP", random.choice(executors), seconds(1.5, longest, 10)),
                Fault("cut", random.choice(executors), seconds(0.5, 2 * LEASE + GRACE, 5)),
            ]
        random.shuffle(faults)
        return faults

    return plan
