"""When a team allows its pods to be disturbed, such as `Mon-Fri 22:00-06:00 Europe/Berlin`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from ..errors import InputError

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FORM = re.compile(r"(?:([A-Za-z][A-Za-z, -]*?) +)?([0-9]{1,2}:[0-9]{2}) *- *([0-9]{1,2}:[0-9]{2})(?: +(\S+))?")
_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Window:
    """It opens on each of its days, by the clocks of its zone, and may close on the next."""

    days: frozenset[int]  # Monday is 0
    opens: timedelta  # after the midnight of such a day
    closes: timedelta
    zone: ZoneInfo

    def next_start(self, now: float, seconds: float) -> float | None:
        """The first moment from `now` on at which it stays open for this long. None if it never does."""
        start = end = 0.0
        for opens, closes in self._spans(now):
            # One that ends at midnight runs into the next.
            start, end = (start if opens <= end else opens), closes
            if end - max(start, now) >= seconds and end > now:
                return max(start, now)
        return None

    def show(self, moment: float) -> str:
        local = datetime.fromtimestamp(moment, self.zone)
        return f"{_DAYS[local.weekday()].title()} {local:%Y-%m-%d %H:%M} {self.zone.key}"

    def _spans(self, now: float) -> Iterator[tuple[float, float]]:
        """From yesterday on. Where the clocks change, an hour that is skipped or repeated is left out."""
        today = datetime.combine(datetime.fromtimestamp(now, self.zone), time(), self.zone)
        for midnight in (today + days * _DAY for days in range(-1, 16)):
            if midnight.weekday() in self.days:
                yield max(_instants(midnight + self.opens)), min(_instants(midnight + self.closes))


@lru_cache(maxsize=256)
def parse_window(text: str) -> Window:
    """The message of its InputError follows the annotation."""
    if len(text) > 200 or not (match := _FORM.fullmatch(text.strip())):
        raise InputError('which is no window such as "Mon-Fri 22:00-06:00 Europe/Berlin"')
    opens, closes = _time_of_day(match[2]), _time_of_day(match[3])
    if opens % _DAY == closes % _DAY and closes != opens + _DAY:
        raise InputError("which opens and closes at the same time; a whole day is 00:00-24:00")
    return Window(_days(match[1] or "mon-sun"), opens, closes if closes > opens else closes + _DAY, _zone(match[4]))


def _instants(moment: datetime) -> list[float]:
    return [moment.replace(fold=fold).timestamp() for fold in (0, 1)]


def _time_of_day(text: str) -> timedelta:
    hours, minutes = map(int, text.split(":"))
    if minutes > 59 or (since := timedelta(hours=hours, minutes=minutes)) > _DAY:
        raise InputError(f"in which {text} is no time of day")
    return since


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for span in text.lower().split(","):
        names = [name.strip() for name in span.split("-")]
        if len(names) > 2 or not set(names) <= set(_DAYS):
            raise InputError(f"in which {span.strip()!r} is neither a day such as Sat nor a range such as Mon-Fri")
        first, last = _DAYS.index(names[0]), _DAYS.index(names[-1])
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return frozenset(days)


def _zone(name: str | None) -> ZoneInfo:
    if not name:
        raise InputError("which lacks a time zone such as Europe/Berlin or UTC")
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"in which {name} is no time zone that the machine running Ansible knows") from None
