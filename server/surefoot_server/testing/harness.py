"""An orchestrator's engine and store, with nothing around them."""

from collections.abc import Mapping, Sequence

from surefoot_server.data import Json, LargeList
from surefoot_server.engine import MOST_WALKS, Engine
from surefoot_server.engine.ports import Ports
from surefoot_server.engine.state import RunRecord, StepRecord
from surefoot_server.flows.model import Flow
from surefoot_server.secrets import Links, Sealer, Secrets
from surefoot_server.store import Database, Protection, SqlStore
from surefoot_server.testing.mocks import Mocks

# A test's database is in memory, and its secrets are in its file, so this key guards nothing.
_SEALER = Sealer(["the key of every flow test's database"])
_PUBLIC_URL = "https://surefoot.test"


class Harness:
    """A second one on the same database recovers from the first, as after a crash."""

    def __init__(
        self,
        database: Database,
        mocks: Mocks,
        secrets: Mapping[str, str],
        most_walks: int = MOST_WALKS,
        sealer: Sealer = _SEALER,
    ) -> None:
        known = Secrets(secrets)
        self.store = SqlStore(database, mocks.clock, Protection(known, sealer))
        self.ports = Ports(
            mocks.clock, self.store, mocks.sandbox, mocks, known, Links(_PUBLIC_URL, sealer)
        )
        self.engine = Engine(self.ports, {}, most_walks=most_walks)

    async def publish(self, flows: Sequence[Flow]) -> None:
        for flow in flows:
            await self.engine.linker.check_new(flow)
            await self.store.catalog.publish(flow)

    async def run(self, run_id: str) -> RunRecord:
        """As people see it, but with its true output, whole."""
        stored = await self.store.history.run(run_id, brief=True)
        assert stored
        if not stored.record.damaged:
            async with self.store.open(stored.record.root) as state:
                assert state
                true = await state.run(run_id)
                assert true
                output = await state.load(true.output)
                if isinstance(output, LargeList):
                    items: list[Json] = []
                    while len(items) < output.length:
                        items += await state.items(output, len(items))
                    output = items
                stored.record.output = output
        return stored.record

    async def steps(self, run: RunRecord, brief: bool = True) -> list[StepRecord]:
        """Those on record, by their last change. `brief` leaves out their inputs and outputs."""
        until = await self.store.history.last_change(run.root)
        return [it.record async for it in self.store.history.changed_steps(run, 0, until, brief)]

    async def close(self) -> None:
        await self.store.close()
        await self.engine.close()
