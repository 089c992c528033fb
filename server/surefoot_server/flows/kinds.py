"""The kinds of step, and the settings that each takes."""

RUN_SETTINGS = (
    "skip_if",
    "cache",
    "timeout",
    "retry",
    "total_timeout",
    "continue_on_error",
    "on_error",
    "set",
    "stop_if",
    "wait_after",
    "undo",
    "sensitive",
)
DECLARATIONS = ("idempotent", "safe_to_retry", "risk", "recovery")
FOR_ACTIONS_ONLY = ("concurrency", "rate_limit", "runs_on")
SETTINGS = frozenset({"with", *RUN_SETTINGS, *DECLARATIONS, *FOR_ACTIONS_ONLY})
ASK_SETTINGS = frozenset(
    {"with", "timeout", "retry", "total_timeout", "sensitive", *DECLARATIONS, *FOR_ACTIONS_ONLY}
)

BUILT_IN_ACTIONS = ("script", "sql", "http", "email", "scrape")
ACTIONS = (*BUILT_IN_ACTIONS, "plugin")
# These may read files by relative paths, so what they do depends on the working folder.
FOLDER_DEPENDENT = frozenset({"sql", "script", "flow"})

KINDS: dict[str, frozenset[str]] = {
    **dict.fromkeys(ACTIONS, SETTINGS),
    "transform": SETTINGS - {"undo", *FOR_ACTIONS_ONLY},
    "flow": SETTINGS - {"sensitive", *FOR_ACTIONS_ONLY},
    "scope": SETTINGS - {"cache", "undo", "sensitive", *DECLARATIONS, *FOR_ACTIONS_ONLY},
    "if": frozenset(),
    "parallel": frozenset(),
    "loop": frozenset(),
    "approval": frozenset({"on_error"}),
    "wait_for": frozenset(
        {"skip_if", "continue_on_error", "on_error", "set", "stop_if", "sensitive"}
    ),
    "fail": frozenset(),
}
