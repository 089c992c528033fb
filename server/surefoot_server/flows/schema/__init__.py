"""The keys that a flow file may hold. These classes both check a file and give its JSON Schema.

The compiler checks one object at a time, so that a mistake in one hides nothing in another.
`SkipValidation` marks the values that it descends into by itself.
"""

from surefoot_server.flows.schema.flow import (
    Approval,
    Ask,
    CircuitBreaker,
    Concurrency,
    ErrorPath,
    Fail,
    Flow,
    FlowConcurrency,
    Handler,
    If,
    Input,
    Loop,
    RateLimit,
    Respond,
    Retry,
    Schedule,
    Send,
    Step,
    StopIf,
    Until,
    WaitFor,
    Webhook,
)

__all__ = [
    "Approval",
    "Ask",
    "CircuitBreaker",
    "Concurrency",
    "ErrorPath",
    "Fail",
    "Flow",
    "FlowConcurrency",
    "Handler",
    "If",
    "Input",
    "Loop",
    "RateLimit",
    "Respond",
    "Retry",
    "Schedule",
    "Send",
    "Step",
    "StopIf",
    "Until",
    "WaitFor",
    "Webhook",
]
