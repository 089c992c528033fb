import pytest

from surefoot_server.flows.durations import format_duration, parse_duration, parse_time
from surefoot_server.flows.limits import check_wait


@pytest.mark.parametrize(
    ("written", "seconds", "spelled"),
    [
        (0, 0, "0 s"),
        ("2", 2, "2 s"),
        (1.5, 1.5, "1.5 s"),
        ("500ms", 0.5, "500 ms"),
        ("10 min", 600, "10 min"),
        ("1h30m", 5400, "1 h 30 min"),
        ("1.1h", 3960, "1 h 6 min"),
        (" 2 Days ", 172_800, "2 d"),
    ],
)
def test_durations(written, seconds, spelled):
    assert parse_duration(written) == seconds == parse_duration(spelled)
    assert format_duration(seconds) == spelled


@pytest.mark.parametrize(
    "written",
    ["", "soon", "1h30", "1 month", "1,5s", "-5s", -1, True, None, [1], 10**400, "9" * 400],
)
def test_what_is_not_a_duration(written):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(written)


@pytest.mark.parametrize(
    "text", ["2030-01-01", "2030-01-01 00:00", "2030-01-01T00:00:00.000Z", "2030-01-01T02:00+02:00"]
)
def test_times_are_utc_unless_they_name_a_zone(text):
    assert parse_time(text) == 1_893_456_000


@pytest.mark.parametrize("value", ["01/02/2030", "", 20300101, None])
def test_what_is_not_a_time(value):
    with pytest.raises(ValueError, match="ISO 8601"):
        parse_time(value)


@pytest.mark.parametrize(
    ("longest", "place", "code"),
    [
        (30 * 86_400, "top", "wait_too_long"),
        (60, "loop", "long_wait_in_loop"),
        (60, "branch", "long_wait_in_branch"),
    ],
)
def test_the_longest_waits(longest, place, code):
    assert check_wait(longest, place) is None
    assert check_wait(longest + 1, place).code == code
