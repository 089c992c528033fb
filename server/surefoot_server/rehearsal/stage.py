"""An orchestrator's engine and store, with nothing around them."""

from collections.abc import Mapping, Sequence

from surefoot_server.engine.commands import Commands
from surefoot_server.engine.records import RunRecord, StepRecord
from surefoot_server.engine.scheduler import MOST_WALKS, Scheduler
from surefoot_server.engine.world import World
from surefoot_server.flows.model import Flow
from surefoot_server.rehearsal.mocks import Mocks
from surefoot_server.secrets import Secrets
from surefoot_server.store.database import Database
from surefoot_server.store.history import History
from surefoot_server.store.store import Store


class Stage:
    """A second one on the same database recovers from the first, as after a crash."""

    def __init__(
        self,
        database: Database,
        mocks: Mocks,
        secrets: Mapping[str, str],
        most_walks: int = MOST_WALKS,
    ) -> None:
        known = Secrets(secrets)
        self.store = Store(database, known.mask_json)
        self.store.wake_live_runs()
        self.world = World(mocks.clock, self.store, mocks.sandbox, mocks, known)
        self.commands = Commands(Scheduler(self.world, most_walks=most_walks), {})
        self.commands.take_up_runs()

    def publish(self, flows: Sequence[Flow]) -> None:
        for flow in flows:
            self.commands.linker.check_new(flow)
            self.store.catalog.add(flow, self.world.clock.now())

    def steps(self, run: RunRecord) -> list[StepRecord]:
        """Those on record, by their last change, without their inputs and outputs."""
        found = History(self.store.database).changed_steps(run, 0, brief=True)
        return [each.record for each in found]

    async def close(self) -> None:
        self.store.writer.close()
        await self.commands.scheduler.close()
