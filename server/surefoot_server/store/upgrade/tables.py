"""Copying the rows of format 1's tables, which are named `old_*`, into today's."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from surefoot_server import data
from surefoot_server.engine.state import (
    Arguments,
    BreakerPolicy,
    CacheEntry,
    Claim,
    Iteration,
    RunRecord,
    breaker_key,
    cache_key,
    schedule_key,
)
from surefoot_server.flows import load_flow
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Refused
from surefoot_server.secrets import Masker
from surefoot_server.store import schema
from surefoot_server.store.codec import UNREADABLE, Protection, read_value
from surefoot_server.store.rows import UNENDED, Rows, Write
from surefoot_server.store.upgrade.records import Old, run_record, step_record

_UNCHANGED = """
INSERT INTO flows SELECT name, version, published_at, document FROM old_flows;
INSERT INTO logs SELECT root, change, path, time, level, text, attempt, '', '' FROM old_logs;
INSERT INTO borrowed SELECT * FROM old_borrowed;
INSERT INTO removals SELECT * FROM old_removals;
INSERT INTO requests SELECT id, digest, run, 'done', iif(answer = '', run, answer) FROM old_requests
"""


class Converter:
    """Format 1 masked every secret in every run, so each old run counts as having read them all.

    A row that cannot be read becomes one that cannot be read today, and so fails only its run.
    """

    def __init__(self, connection: sqlite3.Connection, protection: Protection) -> None:
        self._connection = connection
        self._sealer = protection.sealer
        self._secrets = dict(protection.secrets)
        self._masker = Masker(self._secrets.values())
        self._breakers: dict[str, BreakerPolicy] = {}
        self._probes: set[str] = set()
        # The key of the schedule's queue, for each unended run that is in one.
        self._lanes: dict[str, str] = {}
        self._turns: Counter[str] = Counter()

    def convert(self) -> None:
        for statement in _UNCHANGED.split(";"):
            self._connection.execute(statement)
        for flow in self._latest_flows():
            self._convert_triggers(flow)
            self._convert_breaker(flow)
        self._convert_runs()
        self._convert_steps()
        self._convert_lists()
        self._convert_cache()

    def _latest_flows(self) -> Iterator[Flow]:
        for old in self._read("SELECT max(version), document FROM old_flows GROUP BY name"):
            with suppress(Refused, *UNREADABLE):
                yield load_flow(data.load(old["document"]))

    def _convert_triggers(self, flow: Flow) -> None:
        for hook in flow.webhooks:
            self._write(("REPLACE INTO webhooks VALUES (?, ?)", (hook.name, flow.name)))
        for old in self._read("SELECT state FROM old_schedules WHERE flow = ?", flow.name):
            marks = json.loads(old["state"])
            for number, mark in enumerate(marks.get("marks", ())):
                times = mark["cron"], mark["timezone"], mark["after"], 0
                row = flow.name, number, str(number), *times, marks.get("restored", False)
                self._write(("INSERT INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row))
                self._find_queue(mark.get("last_run", ""), schedule_key(flow.name, str(number)))

    def _find_queue(self, run_id: str, key: str) -> None:
        """Each scheduled run named the one before it."""
        query = "SELECT previous_run, status, ended_at FROM old_runs WHERE id = ?"
        while old := next(self._read(query, run_id), None):
            if old["ended_at"] is None:
                self._lanes[run_id] = key
            elif old["status"] != "cancelled":
                return
            run_id = old["previous_run"]

    def _convert_breaker(self, flow: Flow) -> None:
        if setting := flow.circuit_breaker:
            self._breakers[flow.name] = BreakerPolicy(setting.failures, setting.cooldown)
            for old in self._read("SELECT state FROM old_breakers WHERE flow = ?", flow.name):
                breaker = json.loads(old["state"])
                self._probes.add(breaker.get("probe", ""))
                if failures := breaker.get("failures"):
                    row = flow.name, failures, breaker.get("open_until")
                    self._write(("INSERT INTO breakers VALUES (?, ?, ?)", row))

    def _convert_runs(self) -> None:
        for old in self._read("SELECT * FROM old_runs ORDER BY position"):
            try:
                run = run_record(_with_state(old))
            except UNREADABLE:
                self._write(_unreadable_run(old))
                continue
            if not run.parent:
                run.secret_names = sorted(self._secrets)
                run.breaker = self._breakers.get(run.flow)
                self._queue(run)
            encode = self._rows(run.root)
            self._write(encode.run(run, old["masked"]))
            for given in self._read("SELECT * FROM old_arguments WHERE run = ?", old["position"]):
                with suppress(*UNREADABLE):
                    state = data.load(given["state"])
                    variables = state.get("vars", {}), state.get("server_vars", {})
                    arguments = Arguments(data.load(given["inputs"]), *variables)
                    arguments.incomplete = state.get("masked", False)
                    self._write(*encode.arguments(run.id, arguments, given["masked"]))

    def _queue(self, run: RunRecord) -> None:
        if key := self._lanes.get(run.id):
            run.claims, run.permits = [Claim(key)], [key]
            self._add_permit(run.id, "", key, "waiting" if self._turns[key] else "granted")
        if run.id in self._probes and run.ended_at is None:
            run.permits.append(breaker_key(run.flow))
            self._add_permit(run.id, "", breaker_key(run.flow), "granted")

    def _convert_steps(self) -> None:
        claims = {
            (old["root"], old["path"], old["tries"]): cache_key(old["key"])
            for old in self._read("SELECT * FROM old_cache WHERE expires_at IS NULL")
        }
        for old in self._read("SELECT * FROM old_steps"):
            try:
                step = step_record(_with_state(old))
            except UNREADABLE:
                self._write(_unreadable_step(old))
                continue
            step.shown_inputs = self._masker.json(old["inputs"])
            for key in step.permits:
                self._add_permit(step.root, step.holder, key, "waiting", capacity=0)
            claim = claims.get((step.root, step.path, step.tries))
            if claim and (step.exit is None or step.undecided):
                step.permits.append(claim)
                self._add_permit(step.root, step.holder, claim, "granted")
            self._write(self._rows(step.root).step(step, old["change"], old["masked"]))

    def _convert_lists(self) -> None:
        query = "SELECT it.*, root FROM old_iterations AS it JOIN old_steps ON position = loop"
        for old in self._read(query):
            with suppress(*UNREADABLE):
                iteration = Iteration(
                    old["number"], self._masker.text(old["item"]), old["started_at"]
                )
                iteration.status, iteration.ended_at = old["status"], old["ended_at"]
                iteration.output = read_value(old["output"], old["large"])
                self._write(
                    self._rows(old["root"]).iteration(str(old["loop"]), iteration, old["masked"])
                )
        for old in self._read("SELECT * FROM old_pages"):
            with suppress(*UNREADABLE):
                page = old["list"], old["start"], old["count"], old["items"], old["masked"]
                self._write(self._rows(old["root"]).page(*page))

    def _convert_cache(self) -> None:
        for old in self._read("SELECT * FROM old_cache WHERE expires_at > 0"):
            with suppress(*UNREADABLE):
                output = read_value(old["output"], old["large"])
                entry = CacheEntry(old["key"], old["root"], old["expires_at"], output)
                self._write(self._rows(entry.root).cache_entry(entry))

    def _add_permit(self, root: str, holder: str, key: str, status: str, capacity: int = 1) -> None:
        self._turns[key] += 1
        row = root, holder, key, status, self._turns[key], capacity
        self._write(("INSERT INTO permits VALUES (?, ?, ?, ?, ?, ?, 0)", row))

    def _rows(self, root: str) -> Rows:
        return Rows(root, self._masker, self._sealer)

    def _read(self, query: str, *values: object) -> Iterator[Old]:
        cursor = self._connection.execute(query, values)
        names = [column[0] for column in cursor.description]
        return (dict(zip(names, row, strict=True)) for row in cursor)

    def _write(self, *writes: Write) -> None:
        for statement, row in writes:
            self._connection.execute(statement, row)


def _with_state(old: Old) -> Old:
    state: Old = read_value(old["state"], old["large"])
    return state | old | {"output": read_value(old["output"], old["large"])}


def _unreadable_run(old: Old) -> Write:
    names = "id", "root", "parent", "flow", "status", "ended_at", "wake_at", "live"
    blanks = "version, created_at, needs_person, format, large, state, output"
    statement = f"""
        INSERT INTO runs ({", ".join(names)}, {blanks})
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, {schema.FORMAT}, '', '', '')"""
    return statement, tuple(old[name] for name in names)


def _unreadable_step(old: Old) -> Write:
    names = "root", "path", "tries", "run", "position", "change", "needs"
    statement = f"""
        INSERT INTO steps ({", ".join(names)}, progress, inputs, large, state, output, propagated)
        VALUES (?, ?, ?, ?, ?, ?, ?, {UNENDED}, '', '', '', '', '')"""
    return statement, tuple(old[name] for name in names)
