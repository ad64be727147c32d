"""Time zones: their offsets, and their names as Arrow, polars and saved states spell them."""

import datetime
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial

import numpy as np

from fastmetrics._runtime.errors import require
from fastmetrics._runtime.typing import Array, Integers

SECONDS_PER_DAY = 86_400
_SECOND = datetime.timedelta(seconds=1)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DATETIME_SECONDS = (-62_135_000_000, 253_402_000_000)  # the years 1 to 9999, less a few days

# Of times from a saved state that did not record whether they had a zone. It goes with any other.
UNSTATED_ZONE = datetime.timezone(datetime.timedelta(minutes=-1), "unstated")
_UTC_NAMES = {"UTC", "Etc/UTC", "GMT", "Etc/GMT"}


def zone_named(name: str) -> datetime.tzinfo:
    """From a name such as Europe/Berlin, or an offset such as +01:00."""
    if name == "UTC":
        return datetime.UTC
    if name.startswith(("+", "-")):
        return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
    import zoneinfo  # it is slow to import, and rarely needed

    if not zoneinfo.TZPATH:  # Windows has no database of zones that Python can read.
        require("tzdata", "frames")
    return zoneinfo.ZoneInfo(name)


def zone_name(zone: datetime.tzinfo) -> str:
    """The inverse of `zone_named`. A zone that does not tell its name is given as UTC."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's
    if name:
        return str(name)
    offset = zone.utcoffset(None)
    if not offset:
        return "UTC"
    return datetime.timezone(offset).tzname(None).removeprefix("UTC")


def common_zone(zones: Iterable[datetime.tzinfo | None]) -> datetime.tzinfo | None:
    """The zone in which to show times from all of these: their own if they agree, else UTC."""
    stated = [zone for zone in zones if zone is not UNSTATED_ZONE]
    if not stated:
        return UNSTATED_ZONE
    names = {zone_name(zone) for zone in stated if zone is not None}
    return stated[0] if len(names) <= 1 else datetime.UTC


def check_same_calendar(
    key: str, ours: datetime.tzinfo | None, theirs: datetime.tzinfo | None
) -> None:
    """Refuse periods that were cut in two zones, where one week would have two starts."""
    if ours is None or theirs is None or UNSTATED_ZONE in (ours, theirs):
        return
    first, second = zone_name(ours), zone_name(theirs)
    if first != second and not {first, second} <= _UTC_NAMES:
        raise ValueError(
            f"The periods of {key!r} are cut in the time zone {first} for some rows and in "
            f"{second} for others. Cut them all in one, with fm.every(..., time_zone={first!r}) "
            "or by converting the column."
        )


def utc_offsets(moments: Array, zone: datetime.tzinfo | None) -> Integers:
    """How many seconds the zone's clocks are ahead of UTC at each moment."""
    if zone is None:
        return np.zeros(len(moments), np.int64)

    # A look-up is slow, so only the days on which the clocks change get one for each moment.
    seconds = moments.astype("M8[s]").astype(np.int64)
    days, day_of = np.unique(seconds // SECONDS_PER_DAY, return_inverse=True)
    of_day = partial(_remembered_offset if isinstance(zone, Hashable) else _offset, zone)
    at_start = _look_up(of_day, days * SECONDS_PER_DAY)
    at_end = _look_up(of_day, (days + 1) * SECONDS_PER_DAY)
    offsets, changes = at_start[day_of], (at_start != at_end)[day_of]
    offsets[changes] = _look_up(partial(_offset, zone), seconds[changes])
    return offsets


def _look_up(offset_at: Callable[[int], int], seconds: Integers) -> Integers:
    return np.fromiter(map(offset_at, seconds.clip(*_DATETIME_SECONDS).tolist()), np.int64)


def _offset(zone: datetime.tzinfo, second: int) -> int:
    offset = (_EPOCH + second * _SECOND).astimezone(zone).utcoffset()
    assert offset is not None
    return offset // _SECOND


# Every batch of a file or an Accumulator asks for the same days. This holds 45 years of them.
_remembered_offset = lru_cache(maxsize=1 << 14)(_offset)
