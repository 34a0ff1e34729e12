"""Which spans of UTC a time zone keeps whole, so that one time can stand for all in its span."""

import datetime
import functools
import zoneinfo

_FIRST_YEAR, _LAST_YEAR = 1980, 2100  # later years repeat the last one's rules
_DAY = 86400
_NONE = datetime.timedelta()


def _keeps_spans(zone: zoneinfo.ZoneInfo, year: int, seconds: int) -> bool:
    """Whether the zone is a whole number of spans away all year, and changes only between two."""

    def offset(time: int) -> float:
        return (datetime.datetime.fromtimestamp(time, zone).utcoffset() or _NONE).total_seconds()

    first = int(datetime.datetime(year, 1, 1, tzinfo=datetime.timezone.utc).timestamp())
    days = range(first, first + 367 * _DAY, _DAY)
    offsets = [offset(day) for day in days]
    return all(each % seconds == 0 for each in offsets) and all(
        offset(time) == offset(time + seconds - 1)
        for day, before, after in zip(days, offsets, offsets[1:], strict=False)
        if before != after
        for time in range(day, day + _DAY, seconds)
    )


@functools.cache
def whole_since(name: str, minutes: int) -> int | None:
    """The year from which the zone keeps spans of so many minutes whole; None if that is not yet
    so, or if the name is no zone's."""
    try:
        zone = zoneinfo.ZoneInfo(name)
    except (ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
        return None
    year = _LAST_YEAR
    while year >= _FIRST_YEAR and _keeps_spans(zone, year, minutes * 60):
        year -= 1
    return year + 1 if year < datetime.date.today().year else None
