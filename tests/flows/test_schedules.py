from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from surefoot_server.flows import flow_settings
from surefoot_server.flows.model import Schedule
from surefoot_server.triggers.due_times import latest_due, next_due
from tests.flows.building import flow, problem, value, words

BERLIN = "Europe/Berlin"


def scheduled(cron, **keys):
    return flow(value(), triggers=[{"schedule": cron, **keys}])


def at(text):
    return datetime.fromisoformat(text).timestamp()


def coming(cron, after, zone="UTC"):
    """Each time is asked for anew, as after a restart."""
    schedule, time = scheduled(cron, timezone=zone).schedules[0], at(after)
    while time := next_due(schedule, time):
        yield f"{datetime.fromtimestamp(time, ZoneInfo(zone)):%m-%d %H:%M:%S%z}"


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 30 2 * * *", "2027-03-27T12:00Z", ["03-28 03:00:00+0200", "03-29 02:30:00+0200"]),
        ("0 30 2 * * *", "2027-10-30T12:00Z", ["10-31 02:30:00+0200", "11-01 02:30:00+0100"]),
        (
            "10,40 0,30 2 * * *",
            "2027-03-27T12:00Z",
            ["03-28 03:00:10+0200", "03-28 03:00:40+0200", "03-29 02:00:10+0200"],
        ),
        (
            "*/30 59 2 * * *",
            "2027-10-30T12:00Z",
            ["10-31 02:59:00+0200", "10-31 02:59:30+0200", "11-01 02:59:00+0100"],
        ),
        ("5 0 * * * *", "2027-10-30T23:30Z", ["10-31 02:00:05+0200", "10-31 02:00:05+0100"]),
        ("*/20 * * * * *", "2027-10-31T00:59:30Z", ["10-31 02:59:40+0200", "10-31 02:00:00+0100"]),
    ],
)
def test_six_fields_when_the_clocks_change(cron, after, expected):
    assert list(islice(coming(cron, after, BERLIN), len(expected))) == expected


@pytest.mark.parametrize(
    ("cron", "now", "expected"),
    [
        ("15 30 2 * * *", "2027-03-28T01:00:14Z", "2027-03-27T01:30:15Z"),
        ("15 30 2 * * *", "2027-03-28T01:00:15Z", "2027-03-28T01:00:15Z"),
        ("15 30 2 * * *", "2027-10-31T01:40Z", "2027-10-31T00:30:15Z"),
        ("45 0 0 1 * *", "2027-01-31T23:00:30Z", "2026-12-31T23:00:45Z"),
        ("@yearly", "2027-06-01T00:00Z", "2026-12-31T23:00Z"),
    ],
)
def test_the_time_that_is_made_up_after_a_long_downtime(cron, now, expected):
    assert latest_due(Schedule(cron, BERLIN), at("2020-01-01T00:00Z"), at(now)) == at(expected)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("@hourly", "02-02 11:00"),
        ("@daily", "02-03 00:00"),
        ("@Midnight", "02-03 00:00"),
        ("@weekly", "02-07 00:00"),
        ("@monthly", "03-01 00:00"),
        ("@yearly", "01-01 00:00"),
        ("@annually", "01-01 00:00"),
    ],
)
def test_named_schedules(name, first):
    assert next(coming(name, "2027-02-02T10:20Z")) == f"{first}:00+0000"


@pytest.mark.parametrize(
    ("cron", "told"),
    [
        ("*/90 * * * *", "once an hour, not every 90 minutes"),
        ("*/120 * * * * *", "once a minute, not every 120 seconds"),
        ("0 */36 * * *", "once a day, not every 36 hours"),
        ("0 0 */45 * *", "once a month, not every 45 days"),
        ("0 0 1 */18 *", "once a year, not every 18 months"),
        ("0 0 * * */14", "once a week, not every 14 days"),
        ("0 9-17/12 * * *", "not every 12 hours"),
        ("5,50/20 * * * *", "`50/20`"),
        ("@reboot", "`@daily`"),
        ("@every 5m", "`@hourly`"),
        ("*/0 * * * *", "bad minute"),
    ],
)
def test_a_schedule_that_would_not_do_what_it_says_is_refused(cron, told):
    assert told in words(problem(value(), triggers=[{"schedule": cron}]))


@pytest.mark.parametrize(
    "cron", ["*/60 * * * *", "0 */24 * * *", "0 0 */2 */3 *", "0 0 * * */7", "30 1-22/3 * * *"]
)
def test_an_even_step_is_accepted(cron):
    assert scheduled(cron).warnings == ()


@pytest.mark.parametrize(
    ("cron", "told"),
    [("*/45 * * * *", "one gap"), ("0 0 */30 * *", "one gap"), ("0 9 1-7 * MON", "`MON#1`")],
)
def test_a_rule_of_cron_that_surprises_is_pointed_out(cron, told):
    [warning] = scheduled(cron).warnings
    assert told in words(warning)


def test_the_next_times_are_spelt_out():
    published = scheduled("0 9 * * MON-FRI", timezone=BERLIN, overlap="skip")
    assert [it.summary for it in flow_settings(published, at("2027-01-01T07:00Z"))] == [
        "Schedule `0 9 * * MON-FRI` in Europe/Berlin: next "
        "Fri 2027-01-01 09:00, Mon 2027-01-04 09:00, Tue 2027-01-05 09:00",
        "While its last run has not ended, a due time is skipped",
    ]


@pytest.mark.parametrize(
    "given",
    [
        {"n": "${{ run.scheduled_for.length + vars.A + secrets.B }}"},
        "${{ ({n: run.scheduled_for.length + vars.A + secrets.B}) }}",
    ],
)
def test_a_schedules_inputs_may_hold_expressions(given):
    trigger = {"schedule": "@daily", "inputs": given}
    published = flow(value(), inputs={"n": {"type": "integer"}}, triggers=[trigger])
    assert published.schedules[0].inputs.names == {"run", "vars", "secrets"}


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"inputs": {"n": "${{ inputs.n }}"}}, "`run`, `secrets` and `vars`"),
        ({"inputs": {"n": "${{ run.id }}"}}, "`run` has `scheduled_for`"),
        ({"inputs": {"n": "${{ 1 + }}"}}, "JavaScript"),
        ({"inputs": {"n": "${{ 1 }} days"}}, "must be an integer"),
        ({"inputs": {"n": 1, "m": "${{ 1 }}"}}, "no input `m`"),
        ({}, "`n` is required"),
        ({"inputs": {"n": 1}, "overlap": "queued"}, "Did you mean `queue`?"),
    ],
)
def test_mistakes_in_a_schedule(keys, told):
    top = {"inputs": {"n": {"type": "integer"}}, "triggers": [{"schedule": "@daily", **keys}]}
    assert told in words(problem(value(), **top))
