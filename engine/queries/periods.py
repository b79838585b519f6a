"""The minutes, hours, days, weeks or months of a report's window."""

from datetime import UTC, datetime, time, timedelta, tzinfo

from msgspec import Struct

from ...events.errors import BadInput
from ..tables.database import log_time
from .windows import Report

_STEPS = {"minute": timedelta(minutes=1), "hour": timedelta(hours=1)}
_DATES = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
PERIODS = (*_STEPS, *_DATES)
_MOST = 4000


class Period(Struct):
    """`since` and `until` are cut to the window and to the log. If that takes any of it off, it is `partial`."""

    key: str
    since: str
    until: str
    partial: bool


def periods_of(report: Report, unit: str, zone: tzinfo) -> list[Period]:
    """None at all for a window outside the log."""
    began = min((each.first for each in report.windows if each.first), default="")
    last = max(each.last or "" for each in report.windows)
    if not (began and report.since and report.until) or report.since > last:
        return []
    since, until = (datetime.fromisoformat(each) for each in (max(report.since, began), report.until))
    start, found = _start(since, unit, zone), list[Period]()
    while start < until or not found:
        if len(found) == _MOST:
            raise BadInput(f"the window has over {_MOST:,} {unit}s: give a later --since")
        end, local = _next(start, unit, zone), start.astimezone(zone)
        # The offset tells apart the two hours of one name, when clocks go back.
        key = local.isoformat(timespec="minutes") if unit in _STEPS else local.strftime(_DATES[unit])
        cut = max(start, since), max(min(end, until), since)
        first, final = (log_time(each.replace(tzinfo=None)) for each in cut)
        found.append(Period(key, first, final, cut != (start, end)))
        start = end
    return found


def _start(moment: datetime, unit: str, zone: tzinfo) -> datetime:
    """That of the moment's period, in UTC."""
    local = moment.astimezone(zone)
    if unit in _STEPS:
        return moment - timedelta(0, local.minute * 60 + local.second, local.microsecond) % _STEPS[unit]
    back = {"day": 0, "week": local.weekday(), "month": local.day - 1}[unit]
    return datetime.combine(local.date() - timedelta(back), time(), zone).astimezone(UTC)


def _next(start: datetime, unit: str, zone: tzinfo) -> datetime:
    if unit in _STEPS:
        return _start(start + _STEPS[unit], unit, zone)
    day = start.astimezone(zone).date() + timedelta({"day": 1, "week": 7, "month": 31}[unit])
    return datetime.combine(day.replace(day=1) if unit == "month" else day, time(), zone).astimezone(UTC)
