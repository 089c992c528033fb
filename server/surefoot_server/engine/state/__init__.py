"""What the engine remembers. Times are seconds since the epoch.

The names of these types' fields, and their defaults, are part of the stored format.
"""

from surefoot_server.engine.state.attempts import Attempt, Decision, Effect, RetryEnded, Verdict
from surefoot_server.engine.state.errors import Error, Reach
from surefoot_server.engine.state.kinds import (
    ITEM_SHOWN,
    ActionState,
    ApprovalAnswer,
    ApprovalState,
    EventState,
    IfState,
    Iteration,
    LoopState,
    ParallelState,
)
from surefoot_server.engine.state.layers import CacheEntry, LayerStates, SuccessState
from surefoot_server.engine.state.messages import (
    Approve,
    Cancel,
    Command,
    Envelope,
    PermitChanged,
    Reconcile,
    Replay,
    RequestKey,
    Resume,
)
from surefoot_server.engine.state.permits import (
    Claim,
    Permit,
    Standing,
    action_key,
    breaker_key,
    cache_key,
    event_key,
    executor_key,
    flow_key,
    rate_key,
    schedule_key,
)
from surefoot_server.engine.state.record import Record
from surefoot_server.engine.state.runs import (
    Arguments,
    Breaker,
    BreakerPolicy,
    Hold,
    LogEntry,
    NewRun,
    RunRecord,
    RunStatus,
    Stop,
)
from surefoot_server.engine.state.steps import Propagated, StepExit, StepRecord, StepStatus
from surefoot_server.engine.state.values import INLINE_BYTES, StoredValue, loop_output, paged_list
from surefoot_server.engine.state.waits import Wait

__all__ = [
    "INLINE_BYTES",
    "ITEM_SHOWN",
    "ActionState",
    "ApprovalAnswer",
    "ApprovalState",
    "Approve",
    "Arguments",
    "Attempt",
    "Breaker",
    "BreakerPolicy",
    "CacheEntry",
    "Cancel",
    "Claim",
    "Command",
    "Decision",
    "Effect",
    "Envelope",
    "Error",
    "EventState",
    "Hold",
    "IfState",
    "Iteration",
    "LayerStates",
    "LogEntry",
    "LoopState",
    "NewRun",
    "ParallelState",
    "Permit",
    "PermitChanged",
    "Propagated",
    "Reach",
    "Reconcile",
    "Record",
    "Replay",
    "RequestKey",
    "Resume",
    "RetryEnded",
    "RunRecord",
    "RunStatus",
    "Standing",
    "StepExit",
    "StepRecord",
    "StepStatus",
    "Stop",
    "StoredValue",
    "SuccessState",
    "Verdict",
    "Wait",
    "action_key",
    "breaker_key",
    "cache_key",
    "event_key",
    "executor_key",
    "flow_key",
    "loop_output",
    "paged_list",
    "rate_key",
    "schedule_key",
]
