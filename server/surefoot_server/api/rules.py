"""Who may make each call. A call that is not listed here is refused to everyone."""

from typing import Literal, NamedTuple

ROLES = ("caller", "viewer", "operator", "developer", "admin")

ADMINS = frozenset({"admin"})
DEVELOPERS = ADMINS | {"developer"}
OPERATORS = DEVELOPERS | {"operator"}
VIEWERS = OPERATORS | {"viewer"}
CALLERS = OPERATORS | {"caller"}
EVERY_ROLE = frozenset(ROLES)
# For a call that needs no token, since its request is signed. The audit trail says `by: (link)`.
NO_TOKEN = EVERY_ROLE | {"anonymous"}


class Rule(NamedTuple):
    roles: frozenset[str]
    # What the call is about, which a token that is limited to some flows or runs must cover:
    # - `flow`, `run`, `result`: the one that the request names.
    # - `event`: every published flow that waits for it, and the run if it names one.
    # - `server`: every flow, so no limited token may make the call.
    # - `own`: the call itself keeps to what the token covers.
    scope: Literal["flow", "run", "result", "event", "server", "own"]
    # What the audit trail calls it, if it changes anything.
    action: str = ""
    # Fields of the request that only these roles may set.
    fields: tuple[tuple[str, frozenset[str]], ...] = ()


RULES = {
    "WhoAmI": Rule(EVERY_ROLE, "own"),
    "SignIn": Rule(EVERY_ROLE, "own"),
    # Flows
    "PublishFlow": Rule(DEVELOPERS, "own", "publish"),
    "GetFlow": Rule(EVERY_ROLE, "flow"),
    "ListFlows": Rule(VIEWERS, "own"),
    "RollbackFlow": Rule(DEVELOPERS, "flow", "rollback"),
    "RetireFlow": Rule(DEVELOPERS, "flow", "retire"),
    "PauseFlow": Rule(OPERATORS, "flow", "pause"),
    "UnpauseFlow": Rule(OPERATORS, "flow", "unpause"),
    "BackfillFlow": Rule(OPERATORS, "flow", "backfill"),
    # Editing. A source is not masked, and a working copy is its token's own.
    "GetFlowSchema": Rule(DEVELOPERS, "own"),
    "CheckFlow": Rule(DEVELOPERS, "own"),
    "GetFlowSource": Rule(DEVELOPERS, "flow"),
    "SaveWorkingCopy": Rule(DEVELOPERS, "flow"),
    "GetWorkingCopy": Rule(DEVELOPERS, "flow"),
    "ListWorkingCopies": Rule(DEVELOPERS, "own"),
    # Runs
    "StartRun": Rule(
        CALLERS,
        "flow",
        "start",
        # A variable can be the address to which a step sends a secret.
        (("draft", DEVELOPERS), ("subflow_drafts", DEVELOPERS), ("vars_json", OPERATORS)),
    ),
    "SendEvent": Rule(CALLERS, "event", "send"),
    "GetRun": Rule(EVERY_ROLE, "run", fields=(("with_vars", VIEWERS),)),
    "ListRuns": Rule(EVERY_ROLE, "own"),
    "ListSteps": Rule(EVERY_ROLE, "run"),
    "ListIterations": Rule(EVERY_ROLE, "run"),
    "ListLogs": Rule(EVERY_ROLE, "run"),
    "WatchRun": Rule(EVERY_ROLE, "run"),
    "ReadResult": Rule(EVERY_ROLE, "result"),
    "CancelRun": Rule(OPERATORS, "run", "cancel"),
    "ResumeRun": Rule(OPERATORS, "run", "resume"),
    "ReplayRun": Rule(OPERATORS, "run", "replay"),
    "ApproveStep": Rule(OPERATORS, "run", "approve"),
    # The signed link is their credential.
    "GetApproval": Rule(NO_TOKEN, "own"),
    "AnswerApproval": Rule(NO_TOKEN, "own", "approve"),
    "ReconcileStep": Rule(OPERATORS, "run", "reconcile"),
    "StartBatch": Rule(OPERATORS, "own", "start_batch"),
    "StopBatch": Rule(OPERATORS, "own", "stop_batch"),
    "GetBatch": Rule(VIEWERS, "own"),
    "ListBatchRuns": Rule(VIEWERS, "own"),
    # The server
    "ListAudit": Rule(VIEWERS, "own"),
    "ListExecutors": Rule(VIEWERS, "server"),
    "ListNodes": Rule(VIEWERS, "server"),
    "CreateToken": Rule(ADMINS, "server", "create_token"),
    "ListTokens": Rule(ADMINS, "server"),
    "RevokeToken": Rule(ADMINS, "server", "revoke_token"),
    "Backup": Rule(ADMINS, "server"),
}
METRICS = Rule(VIEWERS, "server")
