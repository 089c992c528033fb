"""The tables.

A record's fields are JSON in `state`. Other columns are there to be searched, or hold users' data.
`large` lists the large lists and stored values that the row's JSON refers to. No column holds a
secret in clear: if the row had one, its columns are masked, and the true ones are in `sealed`.
"""

import re

from surefoot_server.problems import refusal

FORMAT = 2

TABLES = """
CREATE TABLE flows (
    name TEXT NOT NULL, version BIGINT NOT NULL, published_at DOUBLE PRECISION NOT NULL,
    document TEXT NOT NULL, PRIMARY KEY (name, version)
);
CREATE TABLE sources (
    flow TEXT NOT NULL, version BIGINT NOT NULL, source TEXT NOT NULL, files TEXT NOT NULL,
    PRIMARY KEY (flow, version)
);
CREATE TABLE working_copies (
    owner TEXT NOT NULL, flow TEXT NOT NULL, base_version BIGINT NOT NULL, revision TEXT NOT NULL,
    saved_at DOUBLE PRECISION NOT NULL, source TEXT NOT NULL, files TEXT NOT NULL,
    PRIMARY KEY (owner, flow)
);
CREATE TABLE paused_flows (name TEXT PRIMARY KEY);
CREATE TABLE retired_flows (name TEXT PRIMARY KEY);
CREATE TABLE webhooks (name TEXT PRIMARY KEY, flow TEXT NOT NULL);
CREATE TABLE schedules (
    flow TEXT NOT NULL, number BIGINT NOT NULL, lane TEXT NOT NULL, cron TEXT NOT NULL,
    timezone TEXT NOT NULL, done_until DOUBLE PRECISION NOT NULL, next_due DOUBLE PRECISION,
    restored BIGINT NOT NULL, PRIMARY KEY (flow, number)
);
CREATE TABLE breakers (
    flow TEXT PRIMARY KEY, failures BIGINT NOT NULL, open_until DOUBLE PRECISION
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY, root TEXT NOT NULL, parent TEXT NOT NULL, flow TEXT NOT NULL,
    version BIGINT NOT NULL, created_at DOUBLE PRECISION NOT NULL, status TEXT NOT NULL,
    ended_at DOUBLE PRECISION, wake_at DOUBLE PRECISION, hold TEXT, live BIGINT NOT NULL,
    needs_person BIGINT NOT NULL, format BIGINT NOT NULL, large TEXT NOT NULL,
    state TEXT NOT NULL, output TEXT NOT NULL, sealed TEXT, error TEXT, token TEXT
);
CREATE INDEX runs_by_error ON runs (error, id) WHERE error IS NOT NULL;
CREATE INDEX runs_by_token ON runs (token, id) WHERE token IS NOT NULL;
CREATE INDEX runs_needing_a_person ON runs (needs_person, id) WHERE needs_person = 1;
CREATE INDEX runs_by_flow ON runs (flow, id);
CREATE INDEX runs_by_flow_and_status ON runs (flow, status, id);
CREATE INDEX runs_by_status ON runs (status, id) WHERE parent = '';
CREATE INDEX top_runs ON runs (id) WHERE parent = '';
CREATE INDEX child_runs ON runs (root, parent) WHERE parent != '';
CREATE INDEX ended_runs ON runs (ended_at) WHERE ended_at IS NOT NULL AND parent = '';
CREATE INDEX due_runs ON runs (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX due_runs_by_flow ON runs (flow, wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX live_runs ON runs (live) WHERE live = 1;
CREATE INDEX held_runs ON runs (id) WHERE hold IS NOT NULL;
CREATE TABLE labels (
    name TEXT NOT NULL, value TEXT NOT NULL, run TEXT NOT NULL, PRIMARY KEY (name, value, run)
);
CREATE INDEX labels_by_run ON labels (run);
CREATE TABLE last_successes (
    flow TEXT NOT NULL, key TEXT NOT NULL, run TEXT NOT NULL, root TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL, PRIMARY KEY (flow, key)
);
CREATE INDEX last_successes_by_root ON last_successes (root);
CREATE TABLE arguments (
    run TEXT PRIMARY KEY, incomplete BIGINT NOT NULL, large TEXT NOT NULL,
    inputs TEXT NOT NULL, variables TEXT NOT NULL, sealed TEXT
);

CREATE TABLE steps (
    root TEXT NOT NULL, path TEXT NOT NULL, tries TEXT NOT NULL, run TEXT NOT NULL,
    position BIGINT NOT NULL, change BIGINT NOT NULL, progress BIGINT NOT NULL, needs TEXT,
    inputs TEXT NOT NULL, large TEXT NOT NULL, state TEXT NOT NULL, output TEXT NOT NULL,
    propagated TEXT NOT NULL, sealed TEXT, PRIMARY KEY (root, path, tries)
);
CREATE INDEX steps_by_position ON steps (root, position);
CREATE INDEX steps_by_change ON steps (root, change);
CREATE INDEX steps_by_need ON steps (needs, root) WHERE needs IS NOT NULL;

CREATE TABLE undos (
    root TEXT NOT NULL, path TEXT NOT NULL, tries TEXT NOT NULL, part TEXT, seen_large TEXT,
    seen TEXT, seen_sealed TEXT, turn BIGINT, large TEXT, result TEXT, sealed TEXT,
    PRIMARY KEY (root, path, tries)
);
CREATE INDEX armed_undos ON undos (root, turn) WHERE turn IS NOT NULL;

CREATE TABLE iterations (
    loop TEXT NOT NULL, number BIGINT NOT NULL, root TEXT NOT NULL, status TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL, ended_at DOUBLE PRECISION, item TEXT NOT NULL,
    large TEXT NOT NULL, output TEXT NOT NULL, sealed TEXT, PRIMARY KEY (loop, number)
);
CREATE INDEX failed_iterations ON iterations (loop, number) WHERE status = 'failed';
CREATE INDEX first_iterations ON iterations (root) WHERE number = 0;
CREATE TABLE pages (
    list TEXT NOT NULL, start BIGINT NOT NULL, root TEXT NOT NULL, count BIGINT NOT NULL,
    items TEXT NOT NULL, sealed TEXT, PRIMARY KEY (list, start)
);
CREATE INDEX pages_by_root ON pages (root);
CREATE TABLE stored_values (
    id TEXT PRIMARY KEY, root TEXT NOT NULL, large TEXT NOT NULL, value TEXT NOT NULL, sealed TEXT
);
CREATE INDEX stored_values_by_root ON stored_values (root);

CREATE TABLE logs (
    root TEXT NOT NULL, change BIGINT NOT NULL, path TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
    level TEXT NOT NULL, text TEXT NOT NULL, attempt BIGINT NOT NULL, tries TEXT NOT NULL,
    run TEXT NOT NULL, PRIMARY KEY (root, change)
);
CREATE INDEX logs_by_path ON logs (root, path, change);

CREATE TABLE cache (
    key TEXT PRIMARY KEY, root TEXT NOT NULL, expires_at DOUBLE PRECISION NOT NULL,
    folder TEXT NOT NULL, large TEXT NOT NULL, output TEXT NOT NULL, sealed TEXT
);
CREATE INDEX cache_by_expiry ON cache (expires_at);
CREATE INDEX large_cache_entries ON cache (root) WHERE large != '';
CREATE TABLE borrowed (owner TEXT NOT NULL, root TEXT NOT NULL, PRIMARY KEY (owner, root));
CREATE INDEX borrowed_by_root ON borrowed (root);

CREATE TABLE inbox (
    id SERIAL KEY, root TEXT NOT NULL, message TEXT NOT NULL, request TEXT NOT NULL,
    audit TEXT NOT NULL DEFAULT ''
);
CREATE INDEX inbox_commands ON inbox (id) WHERE request != '';
CREATE TABLE permits (
    root TEXT NOT NULL, holder TEXT NOT NULL, key TEXT NOT NULL, status TEXT NOT NULL,
    turn BIGINT NOT NULL, capacity BIGINT NOT NULL, stays BIGINT NOT NULL,
    PRIMARY KEY (root, holder, key)
);
CREATE INDEX permits_by_key ON permits (key, status, turn);
CREATE TABLE rate_marks (
    id SERIAL KEY, key TEXT NOT NULL, pauses BIGINT NOT NULL, expires_at DOUBLE PRECISION NOT NULL,
    root TEXT NOT NULL
);
CREATE INDEX rate_marks_by_key ON rate_marks (key, expires_at);
CREATE INDEX rate_pauses ON rate_marks (key, expires_at) WHERE pauses = 1;
CREATE TABLE rate_counts (key TEXT PRIMARY KEY, marks BIGINT NOT NULL);
CREATE TABLE events (
    id SERIAL KEY, key TEXT NOT NULL, root TEXT NOT NULL, holder TEXT NOT NULL,
    addressed BIGINT NOT NULL, sent_at DOUBLE PRECISION NOT NULL, data TEXT NOT NULL, sealed TEXT
);
CREATE INDEX events_by_key ON events (key, root, holder, id);
CREATE INDEX kept_events ON events (sent_at) WHERE root = '';

CREATE TABLE requests (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL, run TEXT NOT NULL, status TEXT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX requests_by_run ON requests (run);
CREATE TABLE batches (
    id TEXT PRIMARY KEY, flows TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL,
    matched BIGINT NOT NULL, rate DOUBLE PRECISION NOT NULL, next_at DOUBLE PRECISION NOT NULL,
    message TEXT NOT NULL, audit TEXT NOT NULL
);
CREATE TABLE batch_runs (
    batch TEXT NOT NULL, run TEXT NOT NULL, ended_at DOUBLE PRECISION, PRIMARY KEY (batch, run)
);
CREATE TABLE tokens (
    name TEXT PRIMARY KEY, role TEXT NOT NULL, flows TEXT NOT NULL, digest TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL, expires_at DOUBLE PRECISION
);
CREATE INDEX tokens_by_digest ON tokens (digest);
CREATE TABLE audit (
    id SERIAL KEY, time DOUBLE PRECISION NOT NULL, token TEXT NOT NULL, action TEXT NOT NULL,
    flow TEXT NOT NULL, run TEXT NOT NULL, details TEXT NOT NULL
);
CREATE INDEX audit_by_run ON audit (run, id);
CREATE INDEX audit_by_flow ON audit (flow, id);
CREATE TABLE removals (root TEXT PRIMARY KEY)
"""

_DEFINITIONS = re.findall(r"CREATE TABLE (\w+) \(([^;]*)", TABLES)
COLUMNS: dict[str, tuple[str, ...]] = {
    table: tuple(re.findall(r"(\w+) (?:TEXT|BIGINT|DOUBLE|SERIAL)", body))
    for table, body in _DEFINITIONS
}
SERIALS = {(table, it) for table, body in _DEFINITIONS for it in re.findall(r"(\w+) SERIAL", body)}

FOR_SQLITE = (
    TABLES.replace("SERIAL KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")
    + f"; PRAGMA user_version = {FORMAT}"
)


def refuse_newer(found: int) -> None:
    if found > FORMAT:
        raise refusal(
            "newer_database",
            f"the database has format {found}, and this Surefoot reads up to {FORMAT}",
            "Upgrade Surefoot, or restore a backup made by this version.",
        )


def upsert(table: str, key: str, columns: str, fixed: str = "") -> str:
    """Takes the values of `key`, `fixed` and `columns`. `fixed` are written only the first time."""
    names = [name.strip() for part in (key, fixed, columns) if part for name in part.split(",")]
    changes = ", ".join(f"{name} = excluded.{name}" for name in map(str.strip, columns.split(",")))
    return (
        f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))}) "
        f"ON CONFLICT ({key}) DO UPDATE SET {changes}"
    )
