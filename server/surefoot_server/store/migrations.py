"""The tables. A migration that has been released never changes: add one after it.

A record's fields are JSON in `state`. Other columns are there to be searched, or are too big to
read every time. `large` lists the large lists that the row's JSON refers to. A value that held a
secret has a `masked` copy to show to people, which stays masked when the secret is gone or changed.
"""

import sqlite3

from surefoot_server.problems import refusal

_FIRST = """
CREATE TABLE counter (reserved INTEGER NOT NULL);
INSERT INTO counter VALUES (0);

CREATE TABLE flows (
    name TEXT NOT NULL, version INTEGER NOT NULL, published_at REAL NOT NULL,
    has_triggers INTEGER NOT NULL, document TEXT NOT NULL, PRIMARY KEY (name, version)
);
CREATE TABLE schedules (flow TEXT PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE breakers (flow TEXT PRIMARY KEY, state TEXT NOT NULL);

CREATE TABLE runs (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, root TEXT NOT NULL,
    parent TEXT NOT NULL, flow TEXT NOT NULL, previous_run TEXT NOT NULL, status TEXT NOT NULL,
    ended_at REAL, wake_at REAL, live INTEGER NOT NULL, held TEXT,
    large TEXT NOT NULL, state TEXT NOT NULL, output TEXT NOT NULL, masked TEXT
);
CREATE INDEX runs_by_flow ON runs (flow);
CREATE INDEX runs_by_flow_and_status ON runs (flow, status);
CREATE INDEX runs_by_status ON runs (status) WHERE parent = '';
CREATE INDEX top_runs ON runs (parent) WHERE parent = '';
CREATE INDEX child_runs ON runs (root, parent) WHERE parent != '';
CREATE INDEX ended_runs ON runs (ended_at) WHERE ended_at IS NOT NULL AND parent = '';
CREATE INDEX due_runs ON runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX due_runs_by_flow ON runs (flow, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX live_runs ON runs (live) WHERE live;
CREATE INDEX held_runs ON runs (flow, held) WHERE held IS NOT NULL;
CREATE TABLE arguments (
    run INTEGER PRIMARY KEY, state TEXT NOT NULL, inputs TEXT NOT NULL, masked TEXT
);

CREATE TABLE steps (
    position INTEGER PRIMARY KEY, root TEXT NOT NULL, path TEXT NOT NULL, tries TEXT NOT NULL,
    run TEXT NOT NULL, change INTEGER NOT NULL, ended INTEGER NOT NULL, needs TEXT,
    large TEXT NOT NULL, state TEXT NOT NULL, inputs TEXT NOT NULL, output TEXT NOT NULL,
    masked TEXT, UNIQUE (root, path, tries)
);
CREATE INDEX steps_by_position ON steps (root);
CREATE INDEX steps_by_change ON steps (root, change);
CREATE INDEX steps_by_need ON steps (needs, root) WHERE needs IS NOT NULL;

CREATE TABLE iterations (
    loop INTEGER NOT NULL, number INTEGER NOT NULL, status TEXT NOT NULL, started_at REAL NOT NULL,
    ended_at REAL, item TEXT NOT NULL, large TEXT NOT NULL, output TEXT NOT NULL,
    masked TEXT, PRIMARY KEY (loop, number)
);
CREATE INDEX failed_iterations ON iterations (loop, number) WHERE status = 'failed';
CREATE TABLE pages (
    list TEXT NOT NULL, start INTEGER NOT NULL, root TEXT NOT NULL, count INTEGER NOT NULL,
    items TEXT NOT NULL, masked TEXT, PRIMARY KEY (list, start)
);
CREATE INDEX pages_by_root ON pages (root);

CREATE TABLE logs (
    change INTEGER PRIMARY KEY, root TEXT NOT NULL, path TEXT NOT NULL, time REAL NOT NULL,
    level TEXT NOT NULL, text TEXT NOT NULL, attempt INTEGER NOT NULL
);
CREATE INDEX logs_by_root ON logs (root);
CREATE INDEX logs_by_path ON logs (root, path);

CREATE TABLE cache (
    key TEXT PRIMARY KEY, root TEXT NOT NULL, path TEXT NOT NULL, tries TEXT NOT NULL,
    expires_at REAL, large TEXT NOT NULL, output TEXT NOT NULL
);
CREATE INDEX cache_by_expiry ON cache (expires_at);
CREATE INDEX large_cache_entries ON cache (root) WHERE large != '';
CREATE TABLE borrowed (owner TEXT NOT NULL, root TEXT NOT NULL, PRIMARY KEY (owner, root));
CREATE INDEX borrowed_by_root ON borrowed (root);

CREATE TABLE requests (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL, run TEXT NOT NULL, answer TEXT NOT NULL
);
CREATE INDEX requests_by_run ON requests (run);
CREATE TABLE removals (root TEXT PRIMARY KEY)
"""

# Each is statements with `;` between them. The database's `user_version` says how many it has had.
SCRIPTS = {"create_tables": _FIRST}


def migrate(connection: sqlite3.Connection) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(SCRIPTS):
        raise refusal(
            "newer_database",
            f"the database has format {version}, and this Surefoot reads up to {len(SCRIPTS)}",
            "Upgrade Surefoot, or restore a backup made by this version.",
        )
    if version < len(SCRIPTS):
        _apply(connection)


def _apply(connection: sqlite3.Connection) -> None:
    import sqlite_utils  # Slow to load, and most starts have nothing to migrate.

    migrations = sqlite_utils.Migrations("surefoot")
    for version, (name, script) in enumerate(SCRIPTS.items(), 1):

        @migrations(name=name)
        def run(database: sqlite_utils.Database, script: str = script, to: int = version) -> None:
            for statement in (*script.split(";"), f"PRAGMA user_version = {to}"):
                database.execute(statement)

    migrations.apply(sqlite_utils.Database(connection, execute_plugins=False))
