"""When a team's window is open."""

from datetime import datetime

import pytest

from plugins.module_utils._engine.errors import InputError
from plugins.module_utils._engine.rules.window import parse_window

NIGHTS = "Mon-Fri 22:00-06:00 Europe/Berlin"


def at(text):
    return datetime.fromisoformat(text).timestamp()


# 2030-01-07 is a Monday. Berlin's clocks go forward on 2030-03-31, and back on 2030-10-27.
@pytest.mark.parametrize(
    ("window", "now", "seconds", "start"),
    [
        (NIGHTS, "2030-01-07T23:00+01", 600, "2030-01-07T23:00+01"),
        (NIGHTS, "2030-01-07T05:00+01", 600, "2030-01-07T22:00+01"),
        (NIGHTS, "2030-01-12T05:50+01", 600, "2030-01-12T05:50+01"),
        (NIGHTS, "2030-01-12T05:51+01", 600, "2030-01-14T22:00+01"),
        (NIGHTS, "2030-07-01T12:00Z", 600, "2030-07-01T20:00Z"),
        ("sat, Sun 00:00-24:00 UTC", "2030-01-12T23:59Z", 600, "2030-01-12T23:59Z"),
        ("Sat,Sun 00:00-24:00 UTC", "2030-01-13T23:59Z", 600, "2030-01-19T00:00Z"),
        ("Fri-Mon 9:00 - 10:00 UTC", "2030-01-08T00:00Z", 600, "2030-01-11T09:00Z"),
        ("01:00-04:00 Europe/Berlin", "2030-03-31T00:00+01", 7200, "2030-03-31T01:00+01"),
        ("01:00-04:00 Europe/Berlin", "2030-03-31T00:00+01", 7201, "2030-04-01T01:00+02"),
        ("02:00-02:30 Europe/Berlin", "2030-03-31T00:00+01", 60, "2030-04-01T02:00+02"),
        ("01:00-04:00 Europe/Berlin", "2030-10-27T00:00+02", 4 * 3600, "2030-10-27T01:00+02"),
        ("02:00-02:05 UTC", "2030-01-07T00:00Z", 301, None),
    ],
)
def test_a_step_starts_when_the_window_stays_open_for_long_enough(window, now, seconds, start):
    assert parse_window(window).next_start(at(now), seconds) == (start and at(start))


@pytest.mark.parametrize(
    ("window", "words"),
    [
        ("22:00-06:00", "lacks a time zone"),
        ("22:00-06:00 Berlin", "Berlin is no time zone"),
        ("22:00-06:00 ../../etc/passwd", "is no time zone"),
        ("22:00-06:00 Europe", "is no time zone"),
        ("Mo-Fr 22:00-06:00 UTC", "'mo-fr' is neither a day"),
        ("22:00-25:00 UTC", "25:00 is no time of day"),
        ("22:00-22:00 UTC", "a whole day is 00:00-24:00"),
        ("at night", "no window such as"),
    ],
)
def test_a_window_that_cannot_be_read_says_why(window, words):
    with pytest.raises(InputError, match=words):
        parse_window(window)
