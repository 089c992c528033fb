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
)
DECLARATIONS = ("idempotent", "safe_to_retry", "risk", "recovery")
SETTINGS = frozenset({"with", *RUN_SETTINGS, *DECLARATIONS})
ASK_SETTINGS = frozenset({"with", "timeout", "retry", "total_timeout", *DECLARATIONS})

BUILT_IN_ACTIONS = ("script", "sql", "http", "email", "scrape")
ACTIONS = (*BUILT_IN_ACTIONS, "plugin")
# These may read files by relative paths, so what they do depends on the working folder.
FOLDER_DEPENDENT = frozenset({"sql", "script", "flow"})

KINDS: dict[str, frozenset[str]] = {
    **dict.fromkeys((*ACTIONS, "transform", "flow"), SETTINGS),
    "scope": SETTINGS - {"cache", *DECLARATIONS},
    "if": frozenset(),
    "parallel": frozenset(),
    "loop": frozenset(),
    "approval": frozenset({"on_error"}),
    "fail": frozenset(),
}
