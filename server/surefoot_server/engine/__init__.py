"""What a flow means. The engine knows no gRPC, SQL or wall clock: see `ports`.

A run is a walk over its flow's tree. Every decision goes into a record before anything acts on it,
so a walk can be dropped at any await and begun again from the top. Waking from a long wait,
resuming, and recovering from a crash are all that one operation.

Start reading at `interpreter`.
"""

from surefoot_server.engine.facade import Engine
from surefoot_server.engine.scheduling import MOST_WALKS, RunRequest

__all__ = ["MOST_WALKS", "Engine", "RunRequest"]
