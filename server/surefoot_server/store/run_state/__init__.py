"""One top-level run in its owner's memory. `engine.ports.RunState` says what is promised."""

from surefoot_server.store.run_state.coordination import Coordination, release_all
from surefoot_server.store.run_state.saving import Saving, Shared
from surefoot_server.store.run_state.undos import Undos
from surefoot_server.store.run_state.values import LargeValues


class SqlRunState(Coordination, LargeValues, Undos):
    """Its parts all save through one batch, so that a commit takes them together."""


__all__ = ["Saving", "Shared", "SqlRunState", "release_all"]
