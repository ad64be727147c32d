"""Time zones, and their names as Arrow, polars and saved states spell them."""

import datetime
from collections.abc import Iterable

# Of times from a saved state that did not record whether they had a zone. It goes with any other.
UNSTATED_ZONE = datetime.timezone(datetime.timedelta(minutes=-1), "unstated")


def zone_named(name: str) -> datetime.tzinfo:
    """From a name such as Europe/Berlin, or an offset such as +01:00."""
    if name == "UTC":
        return datetime.UTC
    if name.startswith(("+", "-")):
        return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
    import zoneinfo  # it is slow to import, and rarely needed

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
