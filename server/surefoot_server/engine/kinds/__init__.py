"""The work of each kind of step."""

from surefoot_server.engine.kinds.action import run_action
from surefoot_server.engine.kinds.approval import run_approval
from surefoot_server.engine.kinds.conditional import run_if
from surefoot_server.engine.kinds.fail import run_fail
from surefoot_server.engine.kinds.loop import run_loop
from surefoot_server.engine.kinds.parallel import run_parallel
from surefoot_server.engine.kinds.partial_delivery import is_partly_delivered, was_partly_delivered
from surefoot_server.engine.kinds.scope import run_scope
from surefoot_server.engine.kinds.subflow import run_subflow
from surefoot_server.engine.kinds.transform import run_transform
from surefoot_server.engine.kinds.wait_for import run_wait_for
from surefoot_server.engine.walk import Work
from surefoot_server.flows.kinds import ACTIONS

# By the key that a flow file uses.
KINDS: dict[str, Work] = {
    **dict.fromkeys(ACTIONS, run_action),
    "transform": run_transform,
    "flow": run_subflow,
    "scope": run_scope,
    "if": run_if,
    "parallel": run_parallel,
    "loop": run_loop,
    "approval": run_approval,
    "wait_for": run_wait_for,
    "fail": run_fail,
}

__all__ = ["KINDS", "is_partly_delivered", "was_partly_delivered"]
