"""Drafts are kept for as long as a run has them."""

from surefoot_server.engine.state import RunRecord
from surefoot_server.problems import refusal
from surefoot_server.store.database import Transaction

# The newest stays, so that no number ever stands for two drafts.
UNUSED = """version < 0
AND version > (SELECT min(version) FROM flows AS others WHERE others.name = flows.name)
AND NOT EXISTS (SELECT 1 FROM borrowed WHERE owner = flows.name || ' ' || flows.version)"""


async def hold(transaction: Transaction, run: RunRecord) -> None:
    """Keeps the drafts that a new top-level run may come to. Refuses it if one has just gone."""
    versions = (run.flow, run.version), *run.subflow_versions.items()
    drafts = {(name, version) for name, version in versions if version < 0}
    for name, version in drafts:
        transaction.lock("flows")
        query = "SELECT 1 FROM flows WHERE name = ? AND version = ?"
        if not await transaction.fetch(query, name, version):
            raise refusal("unknown_flow", f"flow '{name}' has no draft {-version}")
    for name, version in drafts:
        transaction.execute("INSERT INTO borrowed VALUES (?, ?)", f"{name} {version}", run.id)
