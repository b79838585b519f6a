"""Log time: UTC text of one fixed width, so that comparing the text compares the moments."""

from datetime import UTC, datetime, timedelta

EPOCH = "1970-01-01T00:00:00.000000Z"
# The length of a time without its fraction.
SECOND = len("2026-01-01T00:00:00")


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:26] + "Z"


def format_duration(seconds: float) -> str:
    """The largest unit and the next, as in `4.2s`, `45s`, `3m 5s` and `2d 7h`."""
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    days, rest = divmod(round(seconds), 86400)
    parts = list(zip((days, rest // 3600, rest % 3600 // 60, rest % 60), "dhms", strict=True))
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)


def normal_time(text: str) -> str:
    """RFC 3339 as log time. Digits past the microsecond are cut. Raises ValueError."""
    moment = datetime.fromisoformat(text.upper())
    if moment.tzinfo is None:
        raise ValueError("it has no time zone: end it with Z or an offset such as +01:00")
    try:
        return format_time(moment)
    except OverflowError as error:
        raise ValueError("it is out of range") from error


def shifted(time: str, seconds: float) -> str:
    return format_time(datetime.fromisoformat(time) + timedelta(seconds=seconds))


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def microseconds_between(earlier: str, later: str) -> int:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)) // timedelta(microseconds=1)


def micros(time: str) -> int:
    """Since the epoch."""
    return microseconds_between(EPOCH, time)
